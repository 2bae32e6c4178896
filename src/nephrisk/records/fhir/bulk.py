"""A folder of Bulk FHIR NDJSON as records. DuckDB sorts its lines by patient, and they are read one chart at a time."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from nephrisk.errors import InputError
from nephrisk.records import parsing
from nephrisk.records.data_quality import USED, DataQuality, RowStatus, commonest
from nephrisk.records.events import list_bits
from nephrisk.records.fhir.chart import CLINICAL_TYPES, IncompleteError, check_outcome, read_chart, withholds
from nephrisk.records.fhir.codes import CODE_LISTS, Codebook
from nephrisk.records.fhir.plain_tables import COLUMNS, INVALID, LISTED, UNDATED_CODE, PlainTables
from nephrisk.records.fhir.resources import (
    AnyResource,
    Condition,
    Encounter,
    Observation,
    OperationOutcome,
    Patient,
    Procedure,
    Resource,
)
from nephrisk.records.history import REGISTERED_DIALYSIS
from nephrisk.records.layouts import Plain, UnknownTest
from nephrisk.records.persons import with_persons
from nephrisk.records.redaction import redact_errors
from nephrisk.records.site_map import SiteMap
from nephrisk.records.source import Source, Wanted
from nephrisk.records.sql import Table, literal, mutate, select
from nephrisk.records.workspace import Workspace, file_list, parquet_files

log = logging.getLogger(__name__)

_SUFFIXES = (".ndjson", ".ndjson.gz", ".jsonl", ".jsonl.gz")
_KINDS: Mapping[str, type[Resource]] = {
    kind.__name__: kind for kind in (Patient, Observation, Condition, Procedure, Encounter, OperationOutcome)
}
_ANY: TypeAdapter[Resource] = TypeAdapter(AnyResource)
_LINES_AT_A_TIME = 10_000
_NO_PATIENT = RowStatus("unusable", "its subject is not among the Patients", "Export every type for the same patients.")
_MERGED = RowStatus("left out", "of a Patient who was merged into another")
_UNDATED = RowStatus("unusable", "no date, so that each would count from birth", "Export them with their dates.")
# A line that is not JSON comes first, under its file's name, and then any that is about the whole export.
_SORTED_LINES = """
WITH lines AS (
    SELECT json AS line, filename, json_extract_string(json, ['$.resourceType', '$.id', '$.subject.reference']) AS parts
    FROM read_ndjson_objects({files}, ignore_errors = true, filename = true)
)
SELECT
    if(parts[1] = 'Patient', parts[2], regexp_extract(parts[3], '([^/:]+)(/_history/[^/]*)?$', 1)) AS owner,
    parts[1] AS kind,
    coalesce(line::VARCHAR, filename) AS text
FROM lines WHERE line IS NULL OR parts[1] IN ({kinds}, 'Bundle')
ORDER BY owner NULLS FIRST
"""


def ndjson_files(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if path.name.lower().endswith(_SUFFIXES) and path.is_file())
    return sorted(path for path in files if not any(name.startswith(".") for name in path.relative_to(folder).parts))


class BulkExport(Source):
    """Its tables are plain ones, in which the map's tests and settings have been applied already."""

    def __init__(self, files: list[Path], work: Workspace, site_map: SiteMap) -> None:
        super().__init__(work, site_map.model_copy(update={"columns": {}, "tests": {}, "settings": {}}))
        self._codebook = Codebook(site_map)
        self._paths = {name: work.new_file(".parquet") for name in COLUMNS}
        with closing(PlainTables(self._paths)) as self.tables:
            for owner, lines in groupby(self._lines(files), itemgetter(0)):
                resources = list(self._resources(lines))
                if owner:
                    self._add(resources)
                else:
                    self._count(resources, _NO_PATIENT)
        if "persons" not in self.tables.filled:
            raise InputError("The NDJSON files hold no Patient. Export Patient too, one resource a line.")
        if "labs" not in self.tables.filled:
            raise InputError(
                "The NDJSON files hold no creatinine or eGFR of their Patients. Export Observation too. If the tests "
                "have only your own codes, name those under [tests] in a --map file."
            )

    def _lines(self, files: list[Path]) -> Iterator[tuple[str | None, str | None, str]]:
        kinds = ", ".join(map(literal, _KINDS))
        query = _SORTED_LINES.format(files=file_list(files), kinds=kinds)
        with redact_errors():
            result = self.work.connection.execute(query)
        while True:
            with redact_errors():
                rows = result.fetchmany(_LINES_AT_A_TIME)
            if not rows:
                return
            yield from rows

    def _resources(self, lines: Iterable[tuple[str | None, str | None, str]]) -> Iterator[Resource]:
        for _, kind, line in lines:
            if kind is None:
                raise InputError(
                    f"{Path(line).name} has a line that is not JSON, so it may be cut short. Export it again, in UTF-8 "
                    "and with one resource a line."
                )
            if kind not in _KINDS:
                raise InputError(
                    "The NDJSON files hold a Bundle, as an export of changes does for what was deleted. Give one whole "
                    "export, with one resource a line."
                )
            resource = _parsed(kind, line)
            if isinstance(resource, OperationOutcome):
                _check_export(resource)
            elif resource:
                yield resource
            else:
                self.tables.counts[kind][INVALID] += 1

    def _add(self, resources: list[Resource]) -> None:
        if not any(type(each) is Patient for each in resources):
            self._count(resources, _NO_PATIENT)
            return
        try:
            chart = read_chart(resources, codebook=self._codebook)
        except IncompleteError:
            self._count(resources, _MERGED)
        except InputError:
            raise InputError(
                "In the NDJSON files, two different resources have one id, or a subject is not written as Patient/ID. "
                "Give one whole export, which has only the latest version of each resource."
            ) from None
        else:
            self.tables.counts["Patient"][USED] += 1
            self.tables.add(chart)

    def _count(self, resources: list[Resource], status: RowStatus) -> None:
        for each in resources:
            self.tables.counts[each.resource_type][status] += 1

    def __contains__(self, name: str) -> bool:
        return name in self.tables.filled or name == "codes"

    def _header(self, name: str) -> Sequence[str]:
        return ["person_id", *COLUMNS[name]]

    def _query(self, name: str, columns: Mapping[str, str], wanted: Wanted) -> str:
        return f"SELECT {', '.join(columns)} FROM {parquet_files([self._paths[name]])}"


def _parsed(kind: str, line: str) -> Resource | None:
    """Straight from the JSON is quickest. Only an invalid resource needs the way that keeps its codes."""
    for validate in (_KINDS[kind].model_validate_json, _ANY.validate_json):
        try:
            return validate(line)
        except ValidationError:
            continue
    return None


def _check_export(outcome: OperationOutcome) -> None:
    try:
        check_outcome(outcome)
    except IncompleteError:
        raise InputError(
            "An OperationOutcome among the NDJSON files says that the export failed or was cut short. Export again; "
            "or, if the error has no bearing on these records, move its file out."
        ) from None
    if withholds(outcome):
        log.warning("The export says that some records were withheld from it, so some charts may not be whole.")


class Bulk(Plain):
    """The plain layout, but for diagnoses and procedures, which a chart's rules have matched already."""

    def __init__(self, source: BulkExport, account: DataQuality) -> None:
        super().__init__(source, account)
        self._tables = source.tables

    def persons(self, extra: Sequence[str]) -> Table:
        if extra:
            raise InputError("A FHIR export has no columns for --person-columns. Leave it out.")
        for kind in ("Patient", *CLINICAL_TYPES):
            counts = self._tables.counts[kind]
            self._account.enter({"Condition": "diagnoses", "Procedure": "procedures"}.get(kind, kind), "all", counts)
            self._account.check(f"{kind} resources that are read", counts)
            dated = {_UNDATED: counts[UNDATED_CODE], LISTED: counts[LISTED]}
            if self._account.is_too_many(dated):
                self._account.check(f"{kind} resources in a code list", dated)
        return super().persons(extra)

    def unknown_tests(self, spellings: Collection[str]) -> Mapping[str, UnknownTest]:
        return {text: UnknownTest(text.strip(), self._tables.test_words.get(text, text)) for text in spellings}

    def coded(self) -> Mapping[str, Table]:
        names = (name for name in ("diagnoses", "procedures") if name in self._source)
        tables = {name: self._source.table(name, ["person_id", "date"]) for name in names}
        return {name: select(t, "person_id", day=parsing.day(t, "date")) for name, t in tables.items()}

    def events(self, persons: Table, lists: Sequence[str]) -> Table:
        """A History's `codes`, with a bit for each of these lists."""
        if not {*CODE_LISTS, REGISTERED_DIALYSIS}.issuperset(lists):
            raise InputError("This study needs claims, which are not read from FHIR. Give plain or OMOP tables.")
        t = self._source.table("codes", ["person_id", *COLUMNS["codes"]])
        t = with_persons(self._source, t, "codes", persons, "person_number")
        places = {CODE_LISTS.index(name): at for at, name in enumerate(lists) if name in CODE_LISTS}
        bits = list_bits({at: f"lists & {1 << own} != 0" for own, at in places.items()})
        return mutate(t, lists=bits).filter("lists > 0")

    def stays(self) -> Table | None:
        if unknown := commonest(+self._tables.unknown_classes):
            classes = "; ".join(code or "none" for code in unknown)
            log.warning("Until --map names these encounter classes, results of their days are left out: %s.", classes)
        return self.dated("visits")
