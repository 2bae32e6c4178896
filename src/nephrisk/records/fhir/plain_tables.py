"""Many patients' charts as plain tables. The rules that read one chart for the service read each of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nephrisk.clinical.criteria import CONDITIONS
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.records.data_quality import USED, RowStatus
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.codes import has_loinc, local_names, wording
from nephrisk.records.fhir.dates import UNDATED
from nephrisk.records.fhir.diagnoses import Entry, code_rows, read_conditions, read_treatments
from nephrisk.records.fhir.encounters import UNSENT, Encounters, Place
from nephrisk.records.fhir.history import birth_day, could_matter, death_day
from nephrisk.records.fhir.resources import Condition, Procedure
from nephrisk.records.fhir.results import NO_FULL_DATE, NOT_CODED, Written, read_results
from nephrisk.records.history import NEVER, SETTING_NAMES, UNKNOWN
from nephrisk.records.meanings import UNFIT

_TEXT, _DATE = pa.string(), pa.date32()
COLUMNS: Mapping[str, Mapping[str, Any]] = {
    "persons": {"birth_date": _DATE, "sex": _TEXT, "death_date": _DATE},
    "labs": {"date": _DATE, "test": _TEXT, "value": _TEXT, "unit": _TEXT, "setting": _TEXT},
    "visits": {"date": _DATE, "end_date": _DATE, "setting": _TEXT},
    # These two only show when their feeds begin and end. `codes` has their rows of a History.
    "diagnoses": {"date": _DATE},
    "procedures": {"date": _DATE},
    "codes": {
        "day": pa.int32(),
        "end_day": pa.int32(),
        "setting": pa.int8(),
        "lists": pa.int64(),
        "confirmed": pa.bool_(),
    },
}
INVALID = RowStatus("unusable", "not valid FHIR", "Check the export with a FHIR validator, and fix what made it.")
UNDATED_CODE = RowStatus("used", "in a code list, but undated, and so counted from birth")
LISTED = RowStatus("used", "in a code list")
_UNLISTED = RowStatus("used", "in no code list")
_NO_DAY = RowStatus("unusable", "no full date", "Export each result with its effectiveDateTime.")
_NO_ENCOUNTER = RowStatus("unusable", "of a patient with no Encounter, though it names one", "Export Encounter too.")
_IN_DOUBT = RowStatus(
    "unusable",
    "a diagnosis that could be one of the models' diseases, but has no code that is listed",
    "Export an ICD coding and a display in each Condition, or give your own lists under [codes] in a --map file.",
)
_ROWS_AT_A_TIME = 100_000
_MOST_UNKNOWN_TESTS = 10_000


class PlainTables:
    """Written to Parquet files as charts are added. `counts` says, by type, what became of the resources."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        schemas = {name: pa.schema({"person_id": _TEXT, **columns}) for name, columns in COLUMNS.items()}
        self._writers = {name: pq.ParquetWriter(paths[name], schema) for name, schema in schemas.items()}
        self._rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in COLUMNS}
        self.counts: dict[str, Counter[RowStatus]] = defaultdict(Counter)
        self.filled: set[str] = set()
        self.test_words: dict[str, str] = {}  # of the tests that are known only by their wording
        self.unknown_classes = Counter[str]()

    def add(self, chart: Chart) -> None:
        patient, encounters = chart.patient.resource, Encounters(chart)
        born, died = birth_day(patient), death_day(patient)
        # A death with no date stands in 1800, which is counted as unreadable.
        self._rows["persons"].append((patient.id, born, patient.gender, None if died == NEVER else max(died, -62_000)))
        for each in chart.invalid:
            self.counts[each.resource_type][INVALID] += could_matter(each, chart, TESTS)
        for stay in encounters.stays:
            is_known = stay.place.setting != UNKNOWN
            self.unknown_classes[stay.place.encounter_class] += not is_known
            setting = SETTING_NAMES[stay.place.setting] if is_known else UNFIT
            self._rows["visits"].append((patient.id, stay.day, max(stay.day, stay.end_day), setting))
        self.counts["Encounter"][USED] += len(chart.encounters)
        self._add_results(chart, encounters)
        self._add_codes(chart, encounters, born or 0)
        if max(map(len, self._rows.values())) > _ROWS_AT_A_TIME:
            self._write()

    def _add_results(self, chart: Chart, encounters: Encounters) -> None:
        results, left_out = read_results(chart, encounters, TESTS, NEVER - 1, past=False)
        person, rows, counts = chart.patient.resource.id, self._rows["labs"], self.counts["Observation"]
        for reason, count in left_out.items():
            counts[_NO_DAY if reason == NO_FULL_DATE else RowStatus("left out", reason)] += count
        unplaced = sum(each.place.setting == UNKNOWN and each.place.why == UNSENT for each in results)
        counts.update({_NO_ENCOUNTER: unplaced, USED: len(results) - unplaced})
        for day, test, _, reading, place, code in results:
            rows.append((person, day, test, _cell(reading.written), reading.written.unit, _setting(place)))
            if place.why == NOT_CODED and not has_loinc(code):
                # Under its own name too, so that it counts against its test until the map names it.
                name = local_names(code)[0][:100]
                name = f"{name} " if name.lower() in TESTS else name
                if len(self.test_words) < _MOST_UNKNOWN_TESTS:
                    self.test_words.setdefault(name, wording(code))
                rows.append((person, day, name, "", "", ""))

    def _add_codes(self, chart: Chart, encounters: Encounters, born: int) -> None:
        person = chart.patient.resource.id
        conditions, treatments = list(read_conditions(chart, encounters)), list(read_treatments(chart))
        for day, end, setting, lists, confirmed, _ in code_rows(conditions, [*treatments, *_invalid(chart)]):
            self._rows["codes"].append((person, born if day == UNDATED else day, end, setting, lists, confirmed))
        shown = {name for each in conditions for name in each.code.lists}
        absent = {name for name, lists in CONDITIONS.items() if shown.isdisjoint(lists)}
        procedures = [each for each in treatments if each.reference.startswith("Procedure/")]
        for table, kind, entries in (("diagnoses", "Condition", conditions), ("procedures", "Procedure", procedures)):
            self._rows[table] += [(person, None if each.day == UNDATED else each.day) for each in entries]
            self.counts[kind].update(_status(each, absent if kind == "Condition" else set()) for each in entries)

    def _write(self) -> None:
        for name, rows in self._rows.items():
            if rows:
                writer = self._writers[name]
                arrays = map(pa.array, zip(*rows, strict=True), writer.schema.types)
                writer.write_table(pa.Table.from_arrays(list(arrays), schema=writer.schema))
                self.filled.add(name)
                rows.clear()

    def close(self) -> None:
        self._write()
        for writer in self._writers.values():
            writer.close()


def _invalid(chart: Chart) -> Iterator[Entry]:
    """Only their codes can be read. One for dialysis or a transplant must still rule a risk out."""
    for each in chart.invalid:
        if isinstance(each, Condition | Procedure) and each.code:
            yield Entry(UNDATED, NEVER, chart.codebook.diagnosis(each.code), "", confirmed=False)


def _cell(written: Written) -> str:
    """Text with digits that is no number to a chart must be none to DuckDB either."""
    if written.number is not None:
        return f"{written.comparator}{written.number}"
    is_grade = written.text.endswith("+") and len(written.text) == len("1+")
    return written.text if is_grade or not any(map(str.isdigit, written.text or "0")) else "a text or a range"


def _setting(place: Place) -> str:
    """An unknown class stays as it is, for the advice on the map to name it."""
    if place.setting != UNKNOWN:
        return SETTING_NAMES[place.setting]
    return UNFIT if place.why else place.encounter_class


def _status(entry: Entry, absent: set[str]) -> RowStatus:
    """`absent` are the diseases for which the patient has no code."""
    code = entry.code
    if entry.confirmed and absent and any(code.leaves_doubt(name) for name in absent):
        return _IN_DOUBT
    if code.lists or code.worded_lists:
        return UNDATED_CODE if entry.day == UNDATED else LISTED
    return _UNLISTED
