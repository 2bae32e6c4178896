from engines import duck, engine, postgres, spark  # noqa: F401
