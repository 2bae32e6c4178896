"""OMOP CDM 5.3 and 5.4, as the plain tables."""

import re
from collections.abc import Collection, Mapping, Sequence

import ibis
from ibis import _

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
from nephrisk.records.source import Column, Source, Table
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

    def _integer(self, table: Table, name: str) -> Column:
        return parsing.integer(parsing.optional(table, name, "int64"), self._source.engine)

    def _tied(self, table: Table, name: str, persons: Table, *columns: str) -> Table:
        """The rows of known people. The others are checked, or their deaths and departures would be lost unseen."""
        t = with_persons(self._source, table, name, persons, *columns)
        groups = self._source.rows(t.group_by(known=t.person_id.notnull()).agg(n=_.count()))
        self._account.check(f"rows of {name}", {USED if row["known"] else NO_PERSON: row["n"] for row in groups})
        return t.filter(t.person_id.notnull())

    def persons(self, extra: Sequence[str]) -> Table:
        if "death" not in self._source:
            raise InputError("These OMOP records have no table death. Add it: without it nobody would ever die.")
        parts = ["month_of_birth", "day_of_birth", "birth_datetime"]
        t = self._source.table("person", ["person_id", "gender_concept_id", "year_of_birth", *extra], parts)
        t = whole_ids(self._source, t, "person")
        year, month, day = (self._integer(t, f"{part}_of_birth") for part in ("year", "month", "day"))
        has_month = month.between(1, 12).fill_null(False)
        # What is unknown is put in the middle, so that age is never more than half a year off.
        first = parsing.day(ibis.date(year.clip(1800, 2900).fill_null(1800), ibis.ifelse(has_month, month, 7), 1))
        built = first + parsing.first([(has_month & day.between(1, 31), day - 1), (has_month, 14)], "int32", 0)
        stamp = parsing.day(parsing.optional(t, "birth_datetime", "date"))
        gender = self._integer(t, "gender_concept_id")
        persons = t.select(
            "person_id",
            *extra,
            birth_day=ibis.ifelse(~has_month & ((stamp - built).abs() < 185).fill_null(False), stamp, built),
            sex=parsing.lookup(gender, _ids("sexes"), "string", parsing.text(gender)),
        )
        deaths = self._deaths(t)
        persons = persons.left_join(deaths, persons.person_id == deaths.dead).drop("dead")
        none = ibis.null("int32")
        persons = persons.mutate(end_day=none, referred_day=none, simulated=self._is_simulated())
        if "observation_period" not in self._source:
            return persons.mutate(start_day=none)
        periods = whole_ids(self._source, self._periods("observation_period"), "observation_period")
        starts = periods.filter(parsing.is_dated(_.start_day)).group_by(observed=_.person_id)
        starts = starts.agg(start_day=_.start_day.min())
        return persons.left_join(starts, parsing.same_id(persons.person_id, starts.observed)).drop("observed")

    def _deaths(self, persons: Table) -> Table:
        """The `death_day` of each of the `dead`. A placeholder stands only where there is no real date."""
        t = self._tied(self._source.table("death", ["person_id", "death_date"]), "death", persons)
        t = t.select(dead=t.person_id, day=parsing.day(t.death_date).fill_null(parsing.UNREADABLE))
        real = parsing.is_dated(t.day)
        deaths = t.group_by("dead").agg(earliest=t.day.min(where=real), latest=t.day.max(where=real), mark=t.day.min())
        several = deaths.filter(deaths.earliest < deaths.latest).select(unsure="dead")
        if not (people := self._source.count(several)):
            return deaths.select("dead", death_day=deaths.earliest.fill_null(deaths.mark))
        self._account.enter("death", "people with several dates", {_SEVERAL_DEATHS: people})
        results = whole_ids(self._source, self._measurements(), "measurement")
        results = results.join(several, parsing.same_id(results.person_id, several.unsure))
        tested = results.filter(parsing.is_dated(_.day)).group_by("unsure").agg(tested=_.day.max())
        t = t.left_join(tested, t.dead == tested.unsure)
        real = parsing.is_dated(t.day)
        possible = t.day.min(where=real & (t.day >= t.tested).fill_null(True))
        return t.group_by("dead").agg(death_day=ibis.coalesce(possible, t.day.max(where=real), t.day.min()))

    def _is_simulated(self) -> bool:
        if "cdm_source" not in self._source:
            return False
        names = self._source.rows(self._source.table("cdm_source", ["cdm_source_name"]))
        return any("simulated by nephrisk" in key(row["cdm_source_name"]) for row in names)

    def _periods(self, name: str) -> Table:
        t = self._source.table(name, ["person_id", f"{name}_start_date", f"{name}_end_date"])
        return t.select(
            "person_id", start_day=parsing.day(t[f"{name}_start_date"]), end_day=parsing.day(t[f"{name}_end_date"])
        )

    def departures(self, persons: Table) -> Table:
        choice = self._source.site_map.observation_periods
        if choice == IGNORE or "observation_period" not in self._source:
            return persons.select("person_number", day="end_day", back_day="end_day").filter(ibis.literal(False))
        periods = self._tied(
            self._periods("observation_period"), "observation_period", persons, "death_day", "person_number"
        )
        periods = periods.mutate(end_day=ibis.ifelse(parsing.is_dated(_.end_day), _.end_day, NEVER))
        order = {"group_by": "person_id", "order_by": ["start_day", "end_day"]}
        periods = periods.mutate(
            day=_.end_day.max().over(ibis.cumulative_window(**order)),
            next_start=_.start_day.lead().over(ibis.window(**order)),
        )
        ends = self._source.keep(periods.filter(_.next_start.isnull() | (_.next_start > _.day + 1)))
        if choice is None:
            last = ends.filter(ends.next_start.isnull() & (ends.death_day < NEVER))
            (deaths,) = self._source.rows(last.aggregate(all=last.count(), late=last.count(where=_.death_day > _.day)))
            if deaths["all"] and deaths["late"] >= max(
                _FEWEST_DEATHS_UNOBSERVED, _MOST_DEATHS_UNOBSERVED * deaths["all"]
            ):
                raise InputError(
                    f"More than {_MOST_DEATHS_UNOBSERVED:.0%} of deaths come after the person's last observation "
                    "period, and would not be counted. If periods end at the last visit, and deaths come from a "
                    'register, put observation_periods = "ignore" in a --map file. If periods end when people leave, '
                    'put observation_periods = "use".'
                )
        died_soon = ends.next_start.isnull() & ends.death_day.between(ends.day, ends.day + _DEATH_GRACE_DAYS)
        return ends.filter(~died_soon).select("person_number", "day", back_day=_.next_start.fill_null(NEVER))

    def _measurements(self) -> Table:
        if "measurement" not in self._source:
            raise InputError(
                "These OMOP records have no table measurement, and so no laboratory results. The cohort needs "
                "creatinine or eGFR, and albuminuria. Export measurement too."
            )
        optional = ["operator_concept_id", "value_as_concept_id", "unit_concept_id", "visit_occurrence_id"]
        optional += ["measurement_source_value", "unit_source_value", "value_source_value"]
        required = ["person_id", "measurement_concept_id", "measurement_date", "value_as_number"]
        t = self._source.table("measurement", required, optional)
        return t.mutate(day=parsing.day(t.measurement_date))

    def labs(self, needs_setting: bool) -> Table:
        t = self._visits.with_setting(self._measurements(), "measurement", by_day=True)
        t = self._vocabulary.described(t, self._integer(t, "value_as_concept_id"), "concept_name")
        unit, spelled = self._integer(t, "unit_concept_id"), parsing.text(parsing.optional(t, "unit_source_value"))
        return t.select(
            "person_id",
            "setting",
            "day",
            test=self._test(t),
            value=self._value(t),
            unit=parsing.lookup(
                unit, _ids("units"), "string", ibis.ifelse(spelled == "", parsing.text(unit.nullif(0)), spelled)
            ),
        )

    def _test(self, t: Table) -> Column:
        """A source value counts if it is a LOINC code or in the map. A mere "creatinine" could be in urine."""
        mapped = self._source.site_map.tests
        codes = [code for test in TESTS.values() for code in test.loinc]
        known = {concept: test.name for test in TESTS.values() for concept in test.omop}
        for concept, (_system, code) in self._vocabulary.find({"loinc": codes}).items():
            known[concept] = code if code in mapped or not (test := lab_test(code)) else test.name
        known |= {int(spelling): spelling for spelling in mapped if spelling.isdecimal() and len(spelling) < 16}
        concept = self._integer(t, "measurement_concept_id").fill_null(0)
        spelled = parsing.text(parsing.optional(t, "measurement_source_value"))
        unknown = parsing.text(concept).concat("|", spelled)
        by_concept = parsing.lookup(concept, known, "string", ibis.ifelse(spelled.isin(codes), spelled, unknown))
        return ibis.ifelse(parsing.one_of(spelled.lower(), mapped), spelled, by_concept)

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

    def _value(self, t: Table) -> Column:
        """An operator that contradicts the source value's sign keeps both, which makes the result unusable."""
        number, spelled = parsing.text(t.value_as_number), parsing.text(parsing.optional(t, "value_source_value"))
        typed = parsing.first([(spelled.startswith(sign), ours) for sign, ours in COMPARATORS.items()], "string", "")
        sign = parsing.lookup(self._integer(t, "operator_concept_id"), _ids("operators"), "string", typed)
        sign = ibis.ifelse((typed != "") & (typed.left(1) != sign.left(1)), "<>", sign)
        words = ibis.coalesce(t.concept_name, spelled)
        # Many sites store 0 where the result is no plain number.
        has_number = ~number.lower().isin(["", "na", "nan", "null"]) & ~(number.isin(["0", "0.0"]) & (words != ""))
        return ibis.cases((has_number, sign.concat(number)), else_=words)

    def coded(self) -> Mapping[str, Table]:
        tables = {}
        for name, (prefix, date) in _CODED.items():
            if name not in self._source:
                continue
            source_value, source_concept = f"{prefix}_source_value", f"{prefix}_source_concept_id"
            optional = [source_value, source_concept, "visit_occurrence_id", *_QUALIFIERS.get(name, ())]
            t = self._source.table(name, ["person_id", f"{prefix}_concept_id", date], optional)
            t = self._visits.with_setting(t, name)
            t = self._vocabulary.described(t, self._integer(t, source_concept), "vocabulary_id", "concept_code")
            concept, value = (self._integer(t, f"{each}_concept_id").fill_null(0) for each in (prefix, "value_as"))
            is_history = parsing.one_of(concept, KNOWN["history_of"]) & (value != 0)
            # Any other observation with a concept for its value, such as a family history, is not what its code says.
            is_qualified = (concept != 0) & (value != 0) & ~is_history
            status = parsing.text(parsing.optional(t, "condition_status_source_value")).lower()
            unconfirmed = (
                parsing.one_of(concept, KNOWN["suspected"])
                | parsing.one_of(self._integer(t, "condition_status_concept_id"), KNOWN["preliminary_statuses"])
                | status.re_search(_UNCONFIRMED_WORDS)
            )
            is_problem = parsing.one_of(self._integer(t, "condition_type_concept_id"), KNOWN["problem_list_types"])
            code = ibis.coalesce(t.concept_code, parsing.text(parsing.optional(t, source_value)))
            tables[name] = t.select(
                "person_id",
                setting=parsing.first([(unconfirmed, UNCONFIRMED), (is_problem, "problem_list")], "string", t.setting),
                day=parsing.day(t[date]),
                system=parsing.text(t.vocabulary_id),
                code=ibis.ifelse(is_qualified, "", code),
                concept=ibis.ifelse(is_history, value, concept),
            )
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
            return self._visits.table.drop("visit")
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
        t = t.mutate(**read_amounts(self._source, self._account, t))
        t = self._vocabulary.described(t, self._integer(t, "drug_concept_id"), "concept_name")
        is_local = t.concept_name.lower().re_search(f"(^|[^a-z])({NOT_SYSTEMIC})([^a-z]|$)")
        t = t.mutate(local=parsing.first([(is_local, t.concept_name)], "string")).drop("concept_name")
        t = self._vocabulary.with_ingredients(t, self._integer(t, "drug_concept_id"))
        return t.select(
            "person_id",
            day=parsing.day(t.drug_exposure_start_date),
            drug=ibis.coalesce(t.local, t.concept_name, parsing.text(parsing.optional(t, "drug_source_value"))),
            daily_dose_mg=t.strength_mg * t.quantity.nullif(0) / t.days_supply.nullif(0),
            days_supply=t.days_supply,
            quantity=t.quantity,
        )
