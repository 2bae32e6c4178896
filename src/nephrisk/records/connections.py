"""Connections to databases. No message repeats a URL, which may hold a password."""

import logging
from contextlib import ExitStack, closing
from typing import Any
from urllib.parse import parse_qsl

import duckdb
import ibis

from nephrisk.errors import InputError
from nephrisk.records.redaction import redact_errors

_REFUSALS = {
    "password": "It refused the user name or the password. PGPASSWORD or ~/.pgpass can hold the password.",
    "does not exist": "It has no such database or user.",
    "pg_hba": "It doesn't accept this user from this computer.",
    "ssl": "It could not agree on encryption. Check sslmode.",
}


def connect(place: Any, stack: ExitStack) -> Any:
    """The Ibis backend for a URL, or for DuckDB's or Ibis's own connection. `stack` closes what is opened here."""
    if isinstance(place, ibis.BaseBackend):
        return place
    if isinstance(place, duckdb.DuckDBPyConnection):
        return ibis.duckdb.from_connection(place)
    scheme, _, rest = str(place).partition("://")
    scheme = scheme.lower().partition("+")[0]
    connectors = {"postgres": _postgres, "postgresql": _postgres, "spark": _spark, "pyspark": _spark}
    if scheme not in connectors:
        raise InputError("A database URL must begin with postgresql://, pyspark:// or duckdb://.")
    try:
        return connectors[scheme](rest, stack)
    except ImportError:
        extra = "postgres" if scheme.startswith("postgres") else "spark"
        raise InputError(f'This database needs its driver: pip install "nephrisk[{extra}]"') from None


def _postgres(rest: str, stack: ExitStack) -> Any:
    import psycopg

    logging.getLogger("psycopg").setLevel(logging.ERROR)  # its warnings quote the server
    try:
        given = psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}")
        if "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
            raise ValueError  # part of a password, which must not go to a name server
        settings: dict[str, Any] = {"connect_timeout": 15, **given}
        connection = stack.enter_context(closing(psycopg.connect(**settings, autocommit=True)))
    except (psycopg.Error, ValueError) as error:
        advice = next(
            (advice for sign, advice in _REFUSALS.items() if sign in str(error).lower()),
            "Check the host and port in postgresql://user@host:port/database, and that the server is running. "
            "In a URL, a password's @, / and % are written %40, %2F and %25.",
        )
        raise InputError(f"PostgreSQL could not be reached. {advice}") from None
    with redact_errors("PostgreSQL"):
        connection.execute("SET default_transaction_read_only = on")
        return ibis.postgres.from_connection(connection)


def _spark(rest: str, stack: ExitStack) -> Any:
    """The URL's query holds Spark's settings, as in pyspark://?spark.master=yarn."""
    from pyspark.sql import SparkSession

    address, _, query = rest.partition("?")
    if address.strip("/"):
        raise InputError("Give Spark's address as a setting: pyspark://?spark.master=ADDRESS")
    running = SparkSession.getActiveSession()
    try:
        # Spark's own log quotes the values on which a task fails.
        quiet = {"spark.log.level": "OFF", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
        settings: dict[str, Any] = ({} if running else quiet) | dict(parse_qsl(query))
        session = SparkSession.builder.config(map=settings).getOrCreate()
    except Exception:
        raise InputError("Spark could not be started. Check that Java is installed, and the URL's settings.") from None
    if not running:
        stack.callback(session.stop)
    return ibis.pyspark.connect(session)
