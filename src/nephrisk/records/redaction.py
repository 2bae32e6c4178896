"""An engine's errors, as messages that hold no patient's data."""

from collections.abc import Iterator
from contextlib import contextmanager

from nephrisk.errors import InputError

_CAUSES = {
    (
        "permission denied",
        "insufficient_permissions",
    ): "The account may not read one of the tables. Ask for SELECT on it.",
    ("no space left", "max_temp_directory_size", "disk quota", "file too large", "temp_file_limit"): (
        "There is no room for its working files. Free some space, or name another place in TMPDIR."
    ),
    ("maximum_object_size",): "An NDJSON line is over 16 MB. Leave out types with attachments, which are not read.",
    ("gzip",): "A gzipped file is damaged or cut short. Export it again.",
    ("out of memory", "outofmemory"): "It ran out of memory. Raise --memory, which is DuckDB's limit.",
    ("schema_not_found",): "It has no such schema. Check --schema.",
    ("timeout",): "The server's time limit stopped it. Ask for a longer statement timeout.",
    (
        "magic bytes",
        "be a parquet file",
        "tprotocolexception",
    ): "A Parquet file is damaged or cut short. Export it again.",
    (
        "connection is",
        "closed the connection",
        "terminating connection",
    ): "The connection was lost. Run the command again.",
}


@contextmanager
def redact_errors(engine: str = "DuckDB", kind: type[Exception] = Exception) -> Iterator[None]:
    """Replace an engine's errors, whose text can quote a patient's row or a password."""
    try:
        yield
    except InputError:
        raise
    except kind as error:
        said = f"{type(error).__name__} {error}".lower()
        if "query interrupted" in said:  # DuckDB reports a signal as an error of its own
            raise KeyboardInterrupt from None
        advice = next(
            (advice for signs, advice in _CAUSES.items() if any(sign in said for sign in signs)),
            "Its message is withheld, as it may quote a patient's data. Check the types of the tables' columns.",
        )
        raise InputError(f"{engine} could not run a query ({type(error).__name__}). {advice}") from None
