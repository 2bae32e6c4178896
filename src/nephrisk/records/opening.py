"""The source that a folder, a file, a URL or a connection stands for."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from nephrisk.errors import InputError
from nephrisk.records.fhir.bulk import BulkExport, ndjson_files
from nephrisk.records.folder import Folder
from nephrisk.records.site_map import SiteMap
from nephrisk.records.source import Source
from nephrisk.records.workspace import workspace


@contextmanager
def open_source(place: Any, site_map: SiteMap, schemas: Sequence[str], memory_gb: float) -> Iterator[Source]:
    """`place` is a folder, a DuckDB file, a URL, or an Ibis connection, which is left open."""
    scheme, is_url, rest = str(place).partition("://")
    is_server = hasattr(place, "list_tables") or (is_url and scheme != "duckdb")
    path = None if is_server else Path(rest if is_url else place).expanduser()
    if path and path.is_dir():
        with workspace(memory_gb) as work:
            folder = Folder(path, work, site_map)
            files = [] if folder.has_persons else ndjson_files(path.resolve())
            yield BulkExport(files, work, site_map) if files else folder
        return
    if path and not (path.is_file() and path.suffix.lower() in (".duckdb", ".ddb", ".db")):
        named = "RECORDS" if any(sign in str(place) for sign in "@=") else path
        raise InputError(
            f"{named} is not a folder. Give the folder that holds the tables, a .duckdb file, or a URL such as "
            "postgresql://user@host/database."
        )
    # Ibis takes as long to load as a small folder takes to read.
    from nephrisk.records.connections import connect
    from nephrisk.records.database import Database

    with workspace(memory_gb, path) as work, ExitStack() as stack:
        yield Database(connect(work.connection if path else place, stack), work, site_map, schemas)
