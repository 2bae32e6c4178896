"""A few patients' records, written by day number, as tables."""

from dataclasses import dataclass, field
from datetime import date, timedelta

import pyarrow as pa
import pytest

DAY_0 = date(2012, 1, 1)
ENTRY_START, STUDY_END = 0, 3000
UNITS = {"creatinine": "mg/dL", "egfr": "mL/min/1.73m2", "acr": "mg/g", "pcr": "mg/g", "dipstick": None}
UNITS |= {"albumin": "g/dL", "bicarbonate": "mmol/L", "phosphate": "mg/dL", "calcium": "mg/dL", "hemoglobin": "g/dL"}


def on(day):
    return None if day is None else DAY_0 + timedelta(days=day)


PERIOD = {"entry_start": on(ENTRY_START), "study_end": on(STUDY_END)}


def lab(test, day, value, unit="usual", setting="outpatient"):
    return ("labs", day, test, value, UNITS.get(test) if unit == "usual" else unit, setting)


def egfr(by_day):
    return [lab("egfr", day, value) for day, value in by_day.items()]


def diagnosis(day, code, system="icd10", setting="outpatient"):
    return ("diagnoses", day, code, system, setting)


def procedure(day, code, system="cpt"):
    return ("procedures", day, code, system, "outpatient")


def visit(day, end, setting="inpatient"):
    return ("visits", day, end, setting)


def registered(day, kind):
    return ("kidney_replacement", day, kind)


@dataclass
class Patient:
    records: list = field(default_factory=list)
    born: int | None = -25_000
    sex: str = "female"
    died: int | None = None
    left: int | None = None
    started: int | None = None
    referred: int | None = None

    def rows(self, table):
        return [record[1:] for record in self.records if record[0] == table]


def table(rows, **kinds):
    """From tuples, with dates as day numbers."""
    arrays = {}
    for at, (name, kind) in enumerate(kinds.items()):
        cells = [row[at] for row in rows]
        if kind is date:
            arrays[name] = pa.array(map(on, cells), pa.date32())
        else:
            arrow = {str: pa.string(), int: pa.int64(), float: pa.float64()}[kind]
            arrays[name] = pa.array([None if cell is None else kind(cell) for cell in cells], arrow)
    return pa.table(arrays)


def plain(patients, registry=False):
    """`patients` is by id."""

    def rows(name):
        return [(person, *row) for person, patient in patients.items() for row in patient.rows(name)]

    people = [(person, p.born, p.sex, p.died, p.left, p.started, p.referred) for person, p in patients.items()]
    coded = {"person_id": str, "date": date, "code": str, "system": str, "setting": str}
    tables = {
        "persons": table(
            people,
            person_id=str,
            birth_date=date,
            sex=str,
            death_date=date,
            end_date=date,
            start_date=date,
            referred_date=date,
        ),
        "labs": table(rows("labs"), person_id=str, date=date, test=str, value=str, unit=str, setting=str),
        "diagnoses": table(rows("diagnoses"), **coded),
        "procedures": table(rows("procedures"), **coded),
    }
    if rows("visits"):
        tables["visits"] = table(rows("visits"), person_id=str, date=date, end_date=date, setting=str)
    if registry:
        tables["kidney_replacement"] = table(rows("kidney_replacement"), person_id=str, date=date, kind=str)
    return tables


def by_id(cohort):
    """A cohort table's rows, with times as day numbers."""
    return {
        row["id"]: row
        | {"index": (row["index_date"] - DAY_0).days}
        | {"days": row["time_years"] * 365.25, "death_days": row["death_time_years"] * 365.25}
        for row in cohort.to_dict("records")
    }


def matches(row, expected, rel):
    """Whether the row has these values, numbers being within `rel`."""
    close = {
        name: value if isinstance(value, str) else pytest.approx(value, rel=rel) for name, value in expected.items()
    }
    return {name: row[name] for name in expected} == close
