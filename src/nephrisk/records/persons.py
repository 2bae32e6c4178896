"""The people in the records, and the tie from every other table to them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from nephrisk.errors import InputError
from nephrisk.records import parsing
from nephrisk.records.coverage import Feed
from nephrisk.records.data_quality import DATE_ADVICE, USED, DataQuality, RowStatus, map_lines
from nephrisk.records.history import NEVER, as_day
from nephrisk.records.layouts import Layout
from nephrisk.records.site_map import meaning_of
from nephrisk.records.source import Source
from nephrisk.records.sql import Sql, Table, drop, join, lookup, mutate, one_of, select, summarize, tally
from nephrisk.tables import column_key
from nephrisk.tables.spellings import SEX

# These stand for a missing date or year of birth, and would pass for an age of 110 or so.
_NO_DAYS, _NO_YEAR = (as_day(date(1899, 12, 30)), as_day(date(1901, 1, 1))), as_day(date(1901, 7, 1))
# So do the first days of these years, where far more people have them than the first day of the year before.
_EPOCH_YEARS, _HEAP_FACTOR, _FEWEST_IN_HEAP = (1960, 1970), 5, 20
_RESERVED = (
    "person_id",
    "person_number",
    "sex",
    "male",
    "usable",
    "dated",
    "simulated",
    "born",
    "bad_death",
    "bad_end",
    "has_id",
)
_NO_ID = RowStatus("unusable", "no id", "Give every row its person_id.")
_NO_BIRTH = RowStatus(
    "unusable", "no readable birth date", f"Write birth_date {DATE_ADVICE} For a year alone, use 1 July."
)
_NO_SEX = RowStatus(
    "unusable", "sex is not female or male", "eGFR needs it. Say what your codes mean, in a --map file:"
)
_OTHER_SEX = RowStatus("left out", "sex ignored by the map")
_BAD_END = RowStatus(
    "unusable",
    "unreadable, or before birth",
    f"Leave death_date, start_date and end_date blank where there is none. Otherwise write them {DATE_ADVICE}",
)


@dataclass(frozen=True)
class Persons:
    """`table` has person_id, person_number, birth_day, male, death_day and referred_day (NEVER if none), start_day
    (-NEVER if not known), end_day, `dated` if those days can be used, and `usable` if the sex can too."""

    table: Table
    count: int
    simulated: bool
    deaths: Feed


def read_persons(source: Source, layout: Layout, account: DataQuality, extra: Sequence[str]) -> Persons:
    name = layout.names["persons"]
    t = whole_ids(source, layout.persons(extra), name).distinct()
    t = source.keep(mutate(t, person_number="(row_number() OVER (ORDER BY person_id) - 1)::INT"))
    is_possible = f"birth_day BETWEEN {parsing.UNREADABLE // 2} AND {NEVER // 2}"
    stand_ins = one_of("birth_day", [_NO_YEAR, *_heaped_births(source, t)])
    is_missing = f"(birth_day BETWEEN {_NO_DAYS[0]} AND {_NO_DAYS[1]} OR {stand_ins})"

    def is_bad(day: str) -> Sql:
        readable = f"({parsing.is_dated(day)} OR {day} = {NEVER}) AND (NOT born OR {day} >= birth_day - 183)"
        return f"{day} IS NOT NULL AND NOT ({readable})"

    t = mutate(
        t,
        born=f"coalesce({is_possible} AND NOT {is_missing}, false)",
        bad_death=is_bad("death_day"),
        bad_end=is_bad("end_day"),
        has_id="person_id IS NOT NULL",
    )
    started = f"start_day != {parsing.UNREADABLE}"
    kinds = {"dead": f"coalesce(death_day < {NEVER}, false)", "left": "end_day IS NOT NULL", "started": started}
    groups = source.rows(tally(t, "sex", "born", "bad_death", "bad_end", "has_id", "simulated", **kinds))
    if not groups:
        raise InputError(f"The table {name} has no rows. Export it again.")
    _refuse_repeats(source, t, name)

    meanings = {word: ["female", "male"][int(code)] for word, code in SEX.items()}
    sexes = {group["sex"]: meaning_of(group["sex"], source.site_map.sexes, meanings) for group in groups}
    people, deaths, ends, unknown = Counter[RowStatus](), Counter[RowStatus](), Counter[RowStatus](), Counter[str]()
    for group in groups:
        sex = sexes[group["sex"]]
        faults = {
            _NO_ID: not group["has_id"],
            _NO_BIRTH: not group["born"],
            _NO_SEX: not sex,
            _OTHER_SEX: sex == "ignore",
        }
        people[next((status for status, holds in faults.items() if holds), USED)] += group["n"]
        deaths[_BAD_END if group["bad_death"] else USED] += group["n"] * group["dead"]
        ends[_BAD_END if group["bad_end"] else USED] += group["n"] * group["left"]
        unknown[group["sex"]] += group["n"] * (not sex)
    account.check("persons", people, {_NO_SEX: map_lines("sexes", +unknown, "female, male")})
    account.check("dates of death", deaths)
    account.check("end dates", ends)
    starts = {
        status: sum(group["n"] for group in groups if group["started"] is readable)
        for status, readable in ((USED, True), (_BAD_END, False))
    }
    account.check("start dates", starts)
    # Why some are left out is for a study's flow chart to count, which knows what else it shows.
    account.enter(name, "all", {RowStatus("used", "distinct rows"): people.total()})

    is_male = {spelling: {"female": False, "male": True}.get(sex or "") for spelling, sex in sexes.items()}
    table = select(
        t,
        "person_id",
        "person_number",
        *extra,
        "end_day",
        "birth_day",
        male=lookup("sex", is_male, "BOOLEAN"),
        death_day=f"coalesce(death_day, {NEVER})",
        start_day=f"if({parsing.is_dated('start_day')}, start_day, {-NEVER})",
        referred_day=f"if({parsing.is_dated('referred_day')}, referred_day, {NEVER})",
        dated=f"has_id AND born AND NOT bad_death AND NOT bad_end AND coalesce({started}, true)",
        usable="dated AND male IS NOT NULL",
    )
    feed = Feed.of(source, select(t.filter("NOT bad_death"), day="death_day"), independent=True)
    return Persons(source.keep(table), people.total(), any(group["simulated"] for group in groups), feed)


def _heaped_births(source: Source, persons: Table) -> list[int]:
    days = {year - back: as_day(date(year - back, 1, 1)) for year in _EPOCH_YEARS for back in (0, 1)}
    (counts,) = source.rows(summarize(persons, **{f"in_{y}": f"count(*) FILTER (birth_day = {days[y]})" for y in days}))
    return [
        days[year]
        for year in _EPOCH_YEARS
        if counts[f"in_{year}"] >= max(_FEWEST_IN_HEAP, _HEAP_FACTOR * counts[f"in_{year - 1}"])
    ]


def _refuse_repeats(source: Source, persons: Table, name: str) -> None:
    (ids,) = source.rows(summarize(persons, extra="count(person_id) - count(DISTINCT person_id)"))
    if ids["extra"]:
        raise InputError(
            f"The table {name} gives different details for the same person_id. Keep one row a person. "
            "A spreadsheet does this to long ids by rounding them: export those as text."
        )


def whole_ids(source: Source, table: Table, name: str) -> Table:
    if not parsing.is_float(table, "person_id"):
        return mutate(table, person_id=parsing.without_decimals(table, "person_id"))
    ids, bits = parsing.number(table, "person_id"), 24 if parsing.type_of(table, "person_id") == "float" else 53
    if source.count(table.filter(f"abs({ids}) >= {2**bits} OR {ids} != floor({ids})")):
        raise InputError(
            f"In {name}, person_id is stored as floating-point numbers, which have lost digits. Export it as text."
        )
    return mutate(table, person_id=f"{ids}::BIGINT")


def with_persons(source: Source, table: Table, name: str, persons: Table, *columns: str) -> Table:
    """`table`, with these columns of `persons`, and person_id as it is there: null for an id that is not."""
    t = drop(mutate(whole_ids(source, table, name), their_id="person_id"), "person_id")
    return drop(
        join(t, persons, parsing.same_id(t, "their_id", persons, "person_id"), "person_id", *columns), "their_id"
    )


def own_columns(names: Sequence[str], reserved: Collection[str]) -> tuple[str, ...]:
    """The columns that --person-columns names. A date of death or of leaving would tell the future."""
    keys = tuple(dict.fromkeys(filter(None, map(column_key, names))))
    for key in keys:
        if key in reserved or key in _RESERVED or re.search(r"(^|_)(date|dod|dob)|_day$", key):
            raise InputError(
                f"{key} can't be among --person-columns: it is a date, or a name that the cohort uses. Leave it out, "
                "or rename it."
            )
    return keys
