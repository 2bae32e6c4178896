"""A few members' claims as tables. The baseline year is 2018, and a day is written "03-25", or "2019-03-25"."""

from dataclasses import dataclass, field
from datetime import date

from patients import DAY_0, table

import nephrisk


def day(text):
    return None if text is None else (date.fromisoformat(text if len(text) > 5 else f"2018-{text}") - DAY_0).days


def dx(when, *codes, system="icd10"):
    return [("diagnoses", day(when), code, system) for code in codes]


def procedure(when, code, system="cpt"):
    return [("procedures", day(when), code, system)]


def lab(when, test, value, unit):
    return [("labs", day(when), test, value, unit)]


def potassium(when, value):
    return lab(when, "2823-3", value, "mmol/L")


def egfr(when, value):
    return lab(when, "egfr", value, "mL/min/1.73m2")


def fill(when, drug, dose=None, supply=90, quantity=None):
    return [("dispensings", day(when), drug, dose, supply, quantity)]


def visits(setting, *whens):
    return [("visits", day(when), setting) for when in whens]


@dataclass
class Member:
    """Unless `ckd` is false, they also have a claim for CKD of no stated stage."""

    records: list = field(default_factory=list)
    spans: tuple = (("2017-06-01", None),)
    ckd: bool = True
    born: str | None = "1950-06-15"
    died: str | None = None
    region: str | None = "South"

    def rows(self, name):
        return [row[1:] for row in self.records + dx("02-01", "N18.9") * self.ckd if row[0] == name]


def plain(members):
    """`members` is by id."""

    def rows(name):
        return [(key, *row) for key, member in members.items() for row in member.rows(name)]

    people = [(key, day(each.born), "female", day(each.died), each.region) for key, each in members.items()]
    spans = [(key, day(start), day(end)) for key, each in members.items() for start, end in each.spans]
    dated, amounts = {"person_id": str, "date": date}, {"daily_dose_mg": float, "days_supply": int, "quantity": float}
    return {
        "persons": table(people, person_id=str, birth_date=date, sex=str, death_date=date, region=str),
        "enrollment": table(spans, person_id=str, start_date=date, end_date=date),
        "diagnoses": table(rows("diagnoses"), **dated, code=str, system=str),
        "procedures": table(rows("procedures"), **dated, code=str, system=str),
        "labs": table(rows("labs"), **dated, test=str, value=str, unit=str),
        "dispensings": table(rows("dispensings"), **dated, drug=str, **amounts),
        "visits": table(rows("visits"), **dated, setting=str),
    }


def build(place, **options):
    return nephrisk.cohort(**place, **{"study": "hyperkalemia", "baseline_year": 2018} | options)
