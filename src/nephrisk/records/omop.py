"""OMOP CDM 5.3 and 5.4, as the plain tables."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from nephrisk.clinical.codes import CodeList, bare, procedure_system, system_of
from nephrisk.clinical.drugs import NOT_SYSTEMIC
from nephrisk.clinical.lab_tests import NOT_NEEDED_LOINC, TESTS, lab_test
from nephrisk.clinical.numbers import COMPARATORS
from nephrisk.errors import InputError
from nephrisk.records import parsing
from nephrisk.records.amounts import read_amounts
from nephrisk.records.data_quality import NO_PERSON, USED, DataQuality, RowStatus
from nephrisk.records.history import NEVER
from nephrisk.records.layouts import UnknownTest
from nephrisk.records.meanings import UNCONFIRMED
from nephrisk.records.omop_visits import OmopVisits
from nephrisk.records.persons import whole_ids, with_persons
from nephrisk.records.site_map import IGNORE, key
from nephrisk.records.source import Source, Wanted
from nephrisk.records.sql import (
    Sql,
    Table,
    any_of,
    drop,
    first,
    join,
    literal,
    lookup,
    mutate,
    one_of,
    select,
    summarize,
    tally,
)
from nephrisk.records.vocabulary import KNOWN, Vocabulary

_CODED = {
    "condition_occurrence": ("condition", "condition_start_date"),
    "procedure_occurrence": ("procedure", "procedure_date"),
    "observation": ("observation", "observation_date"),  # where OMOP files "history of", and monthly dialysis care
}
_QUALIFIERS = {
    "condition_occurrence": [
        "condition_type_concept_id",
        "condition_status_concept_id",
        "condition_status_source_value",
    ],
    "observation": ["value_as_concept_id"],
}
_DATES = {
    **{name: f"{name}.{date}" for name, (_prefix, date) in _CODED.items()},
    "measurement": "measurement.measurement_date",
    "visits": "visit_occurrence.visit_start_date",
    "dispensings": "drug_exposure.drug_exposure_start_date",
}
# A source code with no vocabulary is read only where its shape leaves one system. E8791 could be ICD-9 or ICD-10.
_ICD10 = r"(?!E[89]\d\d\.?\d)[A-UW-Z]\d[\dA-Z](\.?[\dA-Z]{1,4})?"
_SHAPES = {
    "condition_occurrence": {"icd10": _ICD10, "icd9": r"\d{3}(\.?\d\d?)?", "snomed": r"\d{6,18}"},
    "procedure_occurrence": {
        "cpt": r"[\dA-Z]\d{4}",
        "icd9proc": r"\d\d\.?\d\d?",
        "icd10pcs": r"\d[\dA-Z]*[A-Z][\dA-Z]*",
        "snomed": r"\d{6,18}",
    },
    "observation": {"icd10": r"Z\d\d\.\w{1,4}"},
}
_LOINC = [code for test in TESTS.values() for code in test.loinc]
_MOST_DEATHS_UNOBSERVED, _FEWEST_DEATHS_UNOBSERVED = 0.1, 5
_DEATH_GRACE_DAYS = 90  # a period that ends so shortly before a death ended with the last illness, not with a move
_UNCONFIRMED_WORDS = r"prelim|provisional|suspect|differential|rule[d]?[ _-]?out|r/o"
_SEVERAL_DEATHS = RowStatus("used", "one of several dates: the first that no result follows, or else the last")


def _ids(section: str) -> dict[int, str]:
    return {int(concept): meaning for concept, meaning in KNOWN[section].items()}


class Omop:
    def __init__(self, source: Source, account: DataQuality) -> None:
        self._source, self._account = source, account
        self._vocabulary = Vocabulary(source)
        self._visits = OmopVisits(source, account, self._vocabulary)
        self.names: Mapping[str, str] = {"persons": "person", "labs": "measurement"}

    def _tied(self, table: Table, name: str, persons: Table, *columns: str) -> Table:
        """The rows of known people. The others are checked, or their deaths and departures would be lost unseen."""
        t = with_persons(self._source, table, name, persons, *columns)
        groups = self._source.rows(tally(t, known="person_id IS NOT NULL"))
        self._account.check(f"rows of {name}", {USED if row["known"] else NO_PERSON: row["n"] for row in groups})
        return t.filter("person_id IS NOT NULL")

    def persons(self, extra: Sequence[str]) -> Table:
        if "death" not in self._source:
            raise InputError("These OMOP records have no table death. Add it: without it nobody would ever die.")
        parts = ["month_of_birth", "day_of_birth", "birth_datetime"]
        t = self._source.table("person", ["person_id", "gender_concept_id", "year_of_birth", *extra], parts)
        t = whole_ids(self._source, t, "person")
        t = mutate(
            t, **{f"{part}_of_birth": parsing.integer(t, f"{part}_of_birth") for part in ("year", "month", "day")}
        )
        has_month = "coalesce(month_of_birth BETWEEN 1 AND 12, false)"
        # What is unknown is put in the middle, so that age is never more than half a year off.
        month = f"make_date(least(greatest(year_of_birth, 1800), 2900), if({has_month}, month_of_birth, 7), 1)"
        days = first([(f"NOT {has_month}", 0), ("day_of_birth BETWEEN 1 AND 31", "day_of_birth - 1")], "INT", 14)
        built, stamp = f"({parsing.days_since_epoch(month)} + {days})", parsing.day(t, "birth_datetime")
        gender = parsing.integer(t, "gender_concept_id")
        persons = select(
            t,
            "person_id",
            *extra,
            birth_day=f"if(NOT {has_month} AND abs({stamp}::BIGINT - {built}) < 185, {stamp}, {built})",
            sex=lookup(gender, _ids("sexes"), "VARCHAR", f"coalesce({gender}::VARCHAR, '')"),
            end_day="NULL::INT",
            referred_day="NULL::INT",
            simulated=literal(self._is_simulated()),
        )
        persons = join(persons, self._deaths(t), "l.person_id = r.person_id", "death_day")
        if "observation_period" not in self._source:
            return mutate(persons, start_day="NULL::INT")
        periods = whole_ids(self._source, self._periods("observation_period"), "observation_period")
        starts = summarize(periods.filter(parsing.is_dated("start_day")), ["person_id"], start_day="min(start_day)")
        return join(persons, starts, parsing.same_id(persons, "person_id", starts, "person_id"), "start_day")

    def _deaths(self, persons: Table) -> Table:
        """Each person's `death_day`. A placeholder stands only where there is no real date."""
        t = self._tied(self._source.table("death", ["person_id", "death_date"]), "death", persons)
        t = select(t, "person_id", day=f"coalesce({parsing.day(t, 'death_date')}, {parsing.UNREADABLE})")
        real = parsing.is_dated("day")
        earliest, latest = f"min(day) FILTER ({real})", f"max(day) FILTER ({real})"
        several = summarize(t, ["person_id"], differ=f"{earliest} < {latest}").filter("differ")
        if unsure := [row["person_id"] for row in self._source.rows(several)]:
            self._account.enter("death", "people with several dates", {_SEVERAL_DEATHS: len(unsure)})
            wanted = {"person_id": unsure} if parsing.type_of(t, "person_id") == "integer" else {}
            results = whole_ids(self._source, self._measurements(wanted), "measurement")
            same = parsing.same_id(results, "person_id", t, "person_id")
            tested = summarize(join(results, several, same, how="semi").filter(real), ["person_id"], tested="max(day)")
            t = join(t, tested, same, "tested")
            earliest = f"min(day) FILTER ({real} AND coalesce(day >= tested, true))"
        return summarize(t, ["person_id"], death_day=f"coalesce({earliest}, {latest}, min(day))")

    def _is_simulated(self) -> bool:
        if "cdm_source" not in self._source:
            return False
        names = self._source.rows(self._source.table("cdm_source", ["cdm_source_name"]))
        return any("simulated by nephrisk" in key(row["cdm_source_name"]) for row in names)

    def _periods(self, name: str) -> Table:
        t = self._source.table(name, ["person_id", f"{name}_start_date", f"{name}_end_date"])
        return select(
            t, "person_id", **{f"{end}_day": parsing.day(t, f"{name}_{end}_date") for end in ("start", "end")}
        )

    def departures(self, persons: Table) -> Table:
        choice = self._source.site_map.observation_periods
        if choice == IGNORE or "observation_period" not in self._source:
            return select(persons.filter("false"), "person_number", day="end_day", back_day="end_day")
        periods = self._tied(
            self._periods("observation_period"), "observation_period", persons, "death_day", "person_number"
        )
        periods = mutate(periods, end_day=f"if({parsing.is_dated('end_day')}, end_day, {NEVER})")
        order = "PARTITION BY person_id ORDER BY start_day, end_day"
        periods = mutate(
            periods,
            day=f"max(end_day) OVER ({order} ROWS UNBOUNDED PRECEDING)",
            next_start=f"lead(start_day) OVER ({order})",
        )
        ends = self._source.keep(periods.filter("next_start IS NULL OR next_start > day + 1"))
        if choice is None:
            last = ends.filter(f"next_start IS NULL AND death_day < {NEVER}")
            (deaths,) = self._source.rows(summarize(last, all="count(*)", late="count(*) FILTER (death_day > day)"))
            if deaths["all"] and deaths["late"] >= max(
                _FEWEST_DEATHS_UNOBSERVED, _MOST_DEATHS_UNOBSERVED * deaths["all"]
            ):
                raise InputError(
                    f"More than {_MOST_DEATHS_UNOBSERVED:.0%} of deaths come after the person's last observation "
                    "period, and would not be counted. If periods end at the last visit, and deaths come from a "
                    'register, put observation_periods = "ignore" in a --map file. If periods end when people leave, '
                    'put observation_periods = "use".'
                )
        died_soon = f"next_start IS NULL AND death_day BETWEEN day AND day + {_DEATH_GRACE_DAYS}"
        return select(
            ends.filter(f"NOT ({died_soon})"), "person_number", "day", back_day=f"coalesce(next_start, {NEVER})"
        )

    def _measurement_columns(self) -> tuple[list[str], list[str]]:
        """The required and the optional."""
        if "measurement" not in self._source:
            raise InputError(
                "These OMOP records have no table measurement, and so no laboratory results. The cohort needs "
                "creatinine or eGFR, and albuminuria. Export measurement too."
            )
        optional = ["operator_concept_id", "value_as_concept_id", "unit_concept_id", "visit_occurrence_id"]
        optional += ["measurement_source_value", "unit_source_value", "value_source_value"]
        return ["person_id", "measurement_concept_id", "measurement_date", "value_as_number"], optional

    def _measurements(self, wanted: Wanted) -> Table:
        required, optional = self._measurement_columns()
        t = self._source.table("measurement", required, optional, **wanted)
        return mutate(t, day=parsing.day(t, "measurement_date"))

    def tests(self, needs_setting: bool) -> Table:
        by = ["measurement_concept_id", "measurement_source_value"]
        t = self._source.tally("measurement", *self._measurement_columns(), by)
        return mutate(t, spelling=self._test(t))

    def labs(self, needs_setting: bool, wanted: Wanted) -> Table:
        t = self._measurements(wanted)
        t = self._vocabulary.described(t, parsing.integer(t, "value_as_concept_id"), "concept_name")
        t = mutate(t, test=self._test(t), unit=parsing.integer(t, "unit_concept_id"))
        spelled = f"coalesce(nullif({parsing.text(t, 'unit_source_value')}, ''), nullif(unit, 0)::VARCHAR, '')"
        t = mutate(_with_value(t), unit=lookup("unit", _ids("units"), "VARCHAR", spelled))
        t = self._visits.with_setting(t, "measurement", by_day=True)
        return select(t, "person_id", "setting", "day", "test", "value", "unit")

    @cached_property
    def _known_tests(self) -> dict[int, str]:
        mapped = self._source.site_map.tests
        known = {concept: test.name for test in TESTS.values() for concept in test.omop}
        for concept, (_system, code) in self._vocabulary.find({"loinc": _LOINC}).items():
            known[concept] = code if code in mapped or not (test := lab_test(code)) else test.name
        return known | {int(spelling): spelling for spelling in mapped if spelling.isdecimal() and len(spelling) < 16}

    def _test(self, t: Table) -> Sql:
        """A source value counts if it is a LOINC code or in the map. A mere "creatinine" could be in urine."""
        concept, spelled = _concept(t, "measurement_concept_id"), parsing.text(t, "measurement_source_value")
        by_source = f"if({one_of(spelled, _LOINC)}, {spelled}, {concept} || '|' || {spelled})"
        by_concept = lookup(concept, self._known_tests, "VARCHAR", by_source)
        return f"if({one_of(f'lower({spelled})', self._source.site_map.tests)}, {spelled}, {by_concept})"

    def unknown_tests(self, spellings: Collection[str]) -> Mapping[str, UnknownTest]:
        """A concept's own name outranks the source value."""
        parts = {text: text.partition("|") for text in spellings}
        names = self._vocabulary.names(int(concept) for concept, *_rest in parts.values())
        listed = {concept: test for test, concepts in KNOWN["look_alikes"].items() for concept in concepts}

        def described(concept: int, spelled: str) -> UnknownTest:
            name, code = names.get(concept, (listed.get(concept, spelled), spelled))
            is_other = code in NOT_NEEDED_LOINC or concept in KNOWN["other_measurements"]
            return UnknownTest(str(concept) if concept else spelled, "" if is_other else name)

        return {text: described(int(concept), spelled) for text, (concept, _bar, spelled) in parts.items()}

    def coded(self) -> Mapping[str, Table]:
        tables = {}
        for name, (prefix, date) in _CODED.items():
            if name not in self._source:
                continue
            source_value, source_concept = f"{prefix}_source_value", f"{prefix}_source_concept_id"
            optional = [source_value, source_concept, "visit_occurrence_id", *_QUALIFIERS.get(name, ())]
            t = self._source.table(name, ["person_id", f"{prefix}_concept_id", date], optional)
            t = self._vocabulary.described(t, parsing.integer(t, source_concept), "vocabulary_id", "concept_code")
            t = self._visits.with_setting(t, name)
            t = mutate(t, concept=_concept(t, f"{prefix}_concept_id"), value=_concept(t, "value_as_concept_id"))
            is_history = f"({one_of('concept', KNOWN['history_of'])} AND value != 0)"
            # Any other observation with a concept for its value, such as a family history, is not what its code says.
            is_qualified = f"concept != 0 AND value != 0 AND NOT {is_history}"
            signs = [
                one_of("concept", KNOWN["suspected"]),
                one_of(parsing.integer(t, "condition_status_concept_id"), KNOWN["preliminary_statuses"]),
                parsing.matches(f"lower({parsing.text(t, 'condition_status_source_value')})", _UNCONFIRMED_WORDS),
            ]
            is_problem = one_of(parsing.integer(t, "condition_type_concept_id"), KNOWN["problem_list_types"])
            settings = [(any_of(signs), literal(UNCONFIRMED)), (is_problem, literal("problem_list"))]
            t = select(
                t,
                "person_id",
                setting=first(settings, "VARCHAR", "setting"),
                day=parsing.day(t, date),
                system=parsing.text(t, "vocabulary_id"),
                code=f"if({is_qualified}, '', coalesce(concept_code, {parsing.text(t, source_value)}))",
                concept=f"if({is_history}, value, concept)",
            )
            tables[name] = self._source.keep(t)
        return tables

    def system(self, table: str, spelling: str, code: str) -> str | None:
        site_map = self._source.site_map
        # Codes with no vocabulary go by their table's name in the map.
        mapped = site_map.systems.get(key(spelling)) or (None if spelling else site_map.systems.get(key(table)))
        unknown = IGNORE if table == "observation" or mapped == IGNORE else None  # most observations are no diagnosis
        if mapped and (spelling or mapped != IGNORE):
            system = system_of(mapped) or key(mapped)
            return procedure_system(system, code) if table == "procedure_occurrence" else system
        if spelling:
            return system_of(spelling) or site_map.own_system(spelling) or unknown
        text = code.strip().upper()
        shaped = next((system for system, shape in _SHAPES[table].items() if re.fullmatch(shape, text)), None)
        # ICD-10-CM's V codes have letters further on, and the WHO's are for traffic accidents, which few sites code.
        if table != "procedure_occurrence" and re.fullmatch(r"V\d{2,4}", bare(code)):
            return "icd9"
        return shaped or unknown

    def date_column(self, table: str) -> str:
        return _DATES.get(table, table)

    def concepts(self, lists: Mapping[str, CodeList]) -> Mapping[str, set[int]]:
        return self._vocabulary.members(lists)

    def dated(self, name: str) -> Table | None:
        if name == "visits" and self._visits.table is not None:
            return drop(self._visits.table, "visit")
        if name == "enrollment":
            found = [table for table in ("payer_plan_period", "observation_period") if table in self._source]
            return self._periods(found[0]) if found else None
        return self._dispensings() if name == "dispensings" and "drug_exposure" in self._source else None

    def stays(self) -> Table | None:
        return self._visits.stays()

    def _dispensings(self) -> Table:
        """One row for each ingredient, where the vocabulary gives them. Eye drops and creams keep their own names."""
        required = ["person_id", "drug_concept_id", "drug_exposure_start_date"]
        t = self._source.table("drug_exposure", required, ["days_supply", "quantity", "drug_source_value"])
        t = mutate(t, **read_amounts(self._source, self._account, t), product=parsing.integer(t, "drug_concept_id"))
        t = self._vocabulary.described(t, "product", "concept_name")
        is_local = parsing.matches("lower(concept_name)", f"(^|[^a-z])({NOT_SYSTEMIC})([^a-z]|$)")
        t = drop(mutate(t, local_name=f"if({is_local}, concept_name, NULL)"), "concept_name")
        t = self._vocabulary.with_ingredients(t, "product")
        return select(
            t,
            "person_id",
            day=parsing.day(t, "drug_exposure_start_date"),
            drug=f"coalesce(local_name, concept_name, {parsing.text(t, 'drug_source_value')})",
            daily_dose_mg="strength_mg * nullif(quantity, 0) / nullif(days_supply, 0)",
            days_supply="days_supply",
            quantity="quantity",
        )


def _concept(table: Table, name: str) -> Sql:
    return f"coalesce({parsing.integer(table, name)}, 0)"


def _with_value(t: Table) -> Table:
    """An operator that contradicts the source value's sign keeps both, which makes the result unusable."""
    spelled = parsing.text(t, "value_source_value")
    signs = [(f"starts_with({spelled}, {literal(sign)})", literal(ours)) for sign, ours in COMPARATORS.items()]
    t = mutate(
        t,
        number=parsing.text(t, "value_as_number"),
        words=f"coalesce(concept_name, {spelled})",
        typed=first(signs, "VARCHAR", "''"),
        operator=parsing.integer(t, "operator_concept_id"),
    )
    t = mutate(t, sign=lookup("operator", _ids("operators"), "VARCHAR", "typed"))
    sign = "if(typed != '' AND typed[1] != sign[1], '<>', sign)"
    # Many sites store 0 where the result is no plain number.
    is_words = "lower(number) IN ('', 'na', 'nan', 'null') OR (number IN ('0', '0.0') AND words != '')"
    return mutate(t, value=f"if({is_words}, words, {sign} || number)")
