"""Laboratory results, each in its test's own unit, or set aside for a counted reason.

The few spellings of test, unit and setting are made sense of here, and then DuckDB converts every row.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nephrisk.clinical.criteria import SETTINGS
from nephrisk.clinical.lab_tests import DIPSTICK_MG_DL, DIPSTICK_PADDING, DIPSTICK_WORDS, TESTS, resembled_test
from nephrisk.clinical.numbers import COMPARATORS
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.errors import InputError
from nephrisk.records import parsing
from nephrisk.records.coverage import Feed
from nephrisk.records.data_quality import (
    FEWEST_TO_QUOTE,
    IGNORED,
    NO_DATE,
    NO_PERSON,
    USED,
    DataQuality,
    RowStatus,
    commonest,
    map_lines,
)
from nephrisk.records.history import SETTING_NAMES, SIGNS, TEST_NUMBERS, UNKNOWN
from nephrisk.records.lab_spellings import Spellings, look_alikes, read_spellings, totals, without_flag
from nephrisk.records.layouts import Layout
from nephrisk.records.meanings import BLANK, LEFT_OUT, NO_VISIT, named_test, setting_of, unit_factor
from nephrisk.records.persons import with_persons
from nephrisk.records.site_map import IGNORE, SiteMap, key
from nephrisk.records.source import Source
from nephrisk.records.sql import Sql, Table, first, literal, lookup, mutate, one_of, select, summarize, tally
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.tables.spellings import MISSING

log = logging.getLogger(__name__)

_IN_MAP = "in a --map file:"
CONVERTED = RowStatus("used", "converted from another unit")
BELOW = RowStatus("used", "given as less than a limit")
ABOVE = RowStatus("used", "given as more than a limit")
OTHER_SETTING = RowStatus("left out", "in another setting")
OTHER_TEST = RowStatus("left out", "not needed")
UNUSABLE_PERSON = RowStatus("left out", "the person's birth date, sex or death date is unusable")
NOT_ADULT = RowStatus("left out", "not at age 18 to 120")
ZERO = RowStatus("left out", "exactly 0, which stands for no measurement")
PLACED = RowStatus("used", "placed by the visits' dates, and counted above")
CONFLICT = RowStatus("unusable", "both less than and more than a limit", "Fix the operator, or the source value.")
NO_SETTING = RowStatus("unusable", "no known setting", f"Say what each setting means, {_IN_MAP}")
NO_VALUE = RowStatus("unusable", "no value", f"If these tests were never done, say so {_IN_MAP}")
TEXT = RowStatus("unusable", "text for a number", f"Say what each text means, {_IN_MAP}")
NO_UNIT = RowStatus("unusable", "no unit", f"If they are all in one unit, say which, {_IN_MAP}")
UNKNOWN_UNIT = RowStatus("unusable", "unknown unit", f"Say what each unit means, {_IN_MAP}")
IMPOSSIBLE = RowStatus("unusable", "impossible value", f"If the unit is wrong, give the right one {_IN_MAP}")
OPEN_BOUND = RowStatus(
    "unusable", "eGFR reported only as a bound, such as <60", f"Give each a value, or ignore it, {_IN_MAP}"
)
LOOK_ALIKE = RowStatus("unusable", "an unknown name that looks like this test", f"Say which test each is, {_IN_MAP}")
NO_TEST = RowStatus("unusable", "no test named", "Fill the column test, or drop those rows.")
_USABLE = (USED, CONVERTED, BELOW, ABOVE)
_STATUSES = (
    *_USABLE,
    OPEN_BOUND,  # no value for a study, but it can still break a run
    *(IGNORED, OTHER_SETTING, UNUSABLE_PERSON, NOT_ADULT, ZERO),
    *(NO_SETTING, NO_PERSON, NO_DATE, NO_VALUE, CONFLICT, TEXT, NO_UNIT, UNKNOWN_UNIT, IMPOSSIBLE),
)
_SIGNS = {text: SIGNS[comparator] for text, comparator in COMPARATORS.items()}


@dataclass(frozen=True)
class Labs:
    """`recorded` has the columns of a History's `results`, and `table` those of its rows that the study can use.

    `feeds` has the days of each test's rows. `unfit` are the optional tests with too many unusable results.
    """

    table: Table
    recorded: Table
    feeds: Mapping[str, Feed]
    found: frozenset[str]  # the tests asked for that have rows, usable or not
    unfit: frozenset[str]
    unknown_tests: Mapping[str, int]  # by their keys in a map file

    def feed(self, *tests: str) -> Feed:
        feeds = [self.feeds[name] for name in tests]
        return Feed(np.concatenate([each.days for each in feeds]), np.concatenate([each.rows for each in feeds]))

    @staticmethod
    def is_test(*names: str) -> Sql:
        return one_of("test", (TEST_NUMBERS[name] for name in names))


def read_labs(
    source: Source,
    layout: Layout,
    account: DataQuality,
    persons: Table,
    tests: Sequence[str],
    settings: Sequence[str] | None,
    optional: Sequence[str] = (),
) -> Labs:
    """Those of the `tests` that are `optional` never stop the run."""
    name, stored = layout.names["labs"], source.rows(layout.tests(needs_setting=settings is not None))
    counts_of = totals(stored, "spelling")
    ours = {text: named_test(text, source.site_map) for text in counts_of}
    others = {text: n for text, n in counts_of.items() if ours[text] is None}
    described, unknown = layout.unknown_tests(others), Counter[str]()
    for text, n in others.items():
        unknown[described[text].key] += n
    unnamed = sum(n for text, n in others.items() if key(text) in MISSING)
    account.check(f"rows of {name}", {NO_TEST: unnamed, USED: counts_of.total() - unnamed})

    # Most of a laboratory's results are of other tests, and need not leave a database.
    needed = {text for text in counts_of if (ours[text] or resembled_test(described[text].words)) in tests}
    columns = stored[0].keys() - {"spelling", "n"} if stored else ()
    raw = layout.labs(
        settings is not None, {each: {row[each] for row in stored if row["spelling"] in needed} for each in columns}
    )
    spellings = read_spellings(source, raw.filter(one_of("test", needed)))
    if totals(spellings, "test").total() < sum(counts_of[text] for text in needed):
        spellings = read_spellings(source, raw)  # a database that ignores case has counted several spellings as one
    unseen = {row["test"] for row in spellings if row["name"] is None} - described.keys()
    described = {**described, **layout.unknown_tests(unseen)}
    wanted = [row for row in spellings if row["name"] in tests]
    alike = look_alikes(spellings, described, settings, source.site_map)
    unread = sum((alike[test] for test in tests), Counter[str]())
    names = {each.key: each.words for each in described.values()}

    raw = raw.filter(one_of("test", totals(wanted, "test")))
    rows = with_persons(source, raw, name, persons, "person_number", "birth_day", "usable", "dated")
    judged = _judged(_read(rows, wanted, source.site_map), settings)
    results = source.keep(
        select(judged, "person_number", "day", "test", "value", "sign", "setting", "status", "recorded")
    )
    groups = source.frame(tally(results, "test", "status", "day"))
    feeds, unfit = {}, set()
    for test in tests:
        daily = groups[groups["test"] == TEST_NUMBERS[test]]
        rows_of = np.bincount(daily["status"].to_numpy(int), daily["n"].to_numpy(int))
        counts = {status: int(n) for status, n in zip(_STATUSES, rows_of, strict=False) if n}
        daily = daily.dropna(subset="day")
        feeds[test] = Feed(daily["day"].to_numpy(int), daily["n"].to_numpy(int))
        counts[LOOK_ALIKE] = alike[test].total()
        account.enter(name, test, counts)
        own = [row for row in wanted if row["name"] == test]
        texts = _texts(source, judged, test) if TEXT in counts and account.is_too_many(counts) else {}
        if not own and counts[LOOK_ALIKE] < FEWEST_TO_QUOTE:
            continue  # stray rows of a test that these records don't otherwise have
        advice = _advice(test, own, texts, source.site_map) | {
            LOOK_ALIKE: map_lines("tests", alike[test], ", ".join(dict.fromkeys([test, *tests])), names),
            NO_DATE: layout.date_column(name),
        }
        try:
            account.check(f"{test} results", counts, advice)
        except InputError as error:
            if test not in optional:
                raise
            log.warning("Going on without %s. %s", test, str(error).rpartition("\n")[0])
            unfit.add(test)
    if likely := commonest(unread):
        log.warning("These tests are not read. If they should be, name them in a --map file: %s.", "; ".join(likely))
    not_needed = sum(n for text, n in counts_of.items() if ours[text] not in tests) - unread.total() - unnamed
    account.enter(name, "other tests", {OTHER_TEST: not_needed, NO_TEST: unnamed})
    account.enter(name, "results with no visit", {PLACED: totals(wanted, "setting")[NO_VISIT]})
    return Labs(
        results.filter(f"status < {len(_USABLE)}"),
        results.filter("recorded"),
        feeds,
        frozenset(row["name"] for row in wanted),
        frozenset(unfit),
        unknown,
    )


def _read(t: Table, spellings: Spellings, site_map: SiteMap) -> Table:
    """Each row's test, setting, unit factor, number, limit sign and the protein that a dipstick's grade stands for."""
    places = {IGNORE: LEFT_OUT} | {setting: SETTING_NAMES.index(setting) for setting in (*SETTINGS, "unknown")}
    settings = {text: places.get(setting_of(text, site_map) or "") for text in totals(spellings, "setting")}
    t = mutate(
        t,
        test=lookup("test", {row["test"]: TEST_NUMBERS[row["name"]] for row in spellings}, "TINYINT"),
        setting=lookup("setting", settings, "TINYINT"),
    )
    mark = parsing.decimal_mark(spellings) if parsing.is_text(t, "value") else "."  # a map turns numbers into text
    factors = []
    for test in sorted({row["name"] for row in spellings}):
        units = {row["unit"] for row in spellings if row["name"] == test}
        meanings = {unit: unit_factor(test, unit, site_map) for unit in sorted(units)}
        factors.append((Labs.is_test(test), lookup("unit", meanings, "DOUBLE")))
    t = mutate(t, factor=first(factors, "DOUBLE"), value=_mapped_value(t, site_map))
    t = mutate(t, number=parsing.number(t, "value", mark, without_flag))
    if not parsing.is_text(t, "value"):
        return mutate(t, sign=0, grade="NULL::DOUBLE", blank="number IS NULL", ignored="false", conflicting="false")
    grades = {text: float(DIPSTICK_MG_DL[grade]) for text, grade in DIPSTICK_WORDS.items()}
    return mutate(
        mutate(
            t, word=first([(Labs.is_test("dipstick"), parsing.replaced("lower(value)", DIPSTICK_PADDING))], "VARCHAR")
        ),
        sign=first([(f"contains(value, {literal(text)})", sign) for text, sign in _SIGNS.items()], "TINYINT", 0),
        grade=first([("word IS NOT NULL", lookup("word", grades, "DOUBLE"))], "DOUBLE"),
        blank=f"if(number IS NULL, {parsing.is_spelled(t, 'value', MISSING)}, false)",
        conflicting="starts_with(value, '<>')",
        ignored=f"value = {literal(IGNORE)}" if site_map.values else "false",
    )


def _mapped_value(t: Table, site_map: SiteMap) -> Sql:
    branches = [
        (
            f"{Labs.is_test(test)} AND {parsing.is_spelled(t, 'value', [key(theirs)] if key(theirs) else MISSING)}",
            literal(ours),
        )
        for test, meanings in site_map.values.items()
        for theirs, ours in meanings.items()
    ]
    return first(branches, "VARCHAR", "value::VARCHAR") if site_map.values or parsing.is_text(t, "value") else "value"


def _judged(t: Table, settings: Sequence[str] | None) -> Table:
    """Each row's `status`, a position in _STATUSES; its `value` in the test's unit; and whether it is `recorded`."""
    is_dipstick, egfr = Labs.is_test("dipstick"), TESTS["egfr"]
    t = mutate(
        t,
        text="value",
        value="number * factor",
        grade=f"if({is_dipstick} AND number = 0 AND sign = 0, 0, grade)",
        age=f"(day - birth_day) / {literal(DAYS_PER_YEAR)}",
        ignored=f"coalesce(ignored OR factor = {LEFT_OUT}, false)",
        is_dated=f"{parsing.is_dated('day')} AND NOT coalesce(dated AND age < -1, false)",
    )
    low, high = (
        lookup("test", {at: float(test.possible[end]) for at, test in enumerate(TESTS.values())}, "DOUBLE")
        for end in (0, 1)
    )
    is_open = f"(sign < 0 AND value > {egfr.highest_below}) OR (sign > 0 AND value < {egfr.lowest_above})"
    readings = [
        ("grade IS NOT NULL", USED),
        ("blank", NO_VALUE),
        ("number = 0", ZERO),
        ("conflicting", CONFLICT),
        ("number IS NULL", TEXT),
        (f"factor = {BLANK}", NO_UNIT),
        ("factor IS NULL", UNKNOWN_UNIT),
        (f"value NOT BETWEEN {low} AND {high}", IMPOSSIBLE),
        (f"{Labs.is_test('egfr')} AND ({is_open})", OPEN_BOUND),
        ("sign < 0", BELOW),
        ("sign > 0", ABOVE),
        (f"factor != 1 OR {is_dipstick}", CONVERTED),
    ]
    placements = [
        (f"setting = {LEFT_OUT}", IGNORED),
        (f"NOT {one_of('setting', map(SETTINGS.index, settings or SETTINGS))}", OTHER_SETTING),
        ("ignored", IGNORED),
        ("false" if settings is None else "setting IS NULL", NO_SETTING),
        ("person_number IS NULL", NO_PERSON),
        ("NOT usable", UNUSABLE_PERSON),
        ("NOT is_dated", NO_DATE),
        (f"age NOT BETWEEN {ADULT_AGE} AND {CONCEPTS['age'].possible[1]}", NOT_ADULT),
    ]
    is_read = f"reading <= {_STATUSES.index(OPEN_BOUND)}"
    is_empty = one_of("reading", map(_STATUSES.index, (NO_VALUE, ZERO)))
    return mutate(
        mutate(t, reading=_first_status(readings, _STATUSES.index(USED))),
        status=_first_status(placements, "reading"),
        value=f"if({is_read}, coalesce(grade, value), NULL)",
        sign=f"if({is_read} AND grade IS NULL, sign, 0)::TINYINT",
        setting=f"coalesce(setting, {UNKNOWN})::TINYINT",
        day="if(is_dated, day, NULL)",
        recorded=f"dated AND is_dated AND NOT ignored AND setting IS DISTINCT FROM {LEFT_OUT} AND NOT {is_empty}",
    )


def _first_status(statuses: Sequence[tuple[Sql, RowStatus]], otherwise: Sql | int) -> Sql:
    return first([(holds, _STATUSES.index(status)) for holds, status in statuses], "TINYINT", otherwise)


def _texts(source: Source, judged: Table, test: str) -> dict[str, int]:
    """Texts given for a number to so many people that they are the laboratory's stock phrases."""
    rows = judged.filter(f"{Labs.is_test(test)} AND status = {_STATUSES.index(TEXT)}")
    texts = summarize(rows, ["text"], n="count(DISTINCT person_id)").filter(f"n >= {FEWEST_TO_QUOTE}")
    return {row["text"]: row["n"] for row in source.rows(texts.order("n DESC").limit(20))}


def _advice(test: str, rows: Spellings, texts: Mapping[str, int], site_map: SiteMap) -> dict[RowStatus, str]:
    units, choices = totals(rows, "unit"), ", ".join(TESTS[test].units)
    factors = {unit: unit_factor(test, unit, site_map) for unit in units}
    settings = {text: n for text, n in totals(rows, "setting").items() if not setting_of(text, site_map)}
    results = ", ".join(DIPSTICK_MG_DL) if test == "dipstick" else "a number in quotes"
    warning = (
        "# A concentration, such as mg/L, is no ratio to creatinine: ignore it.\n" if test in ("acr", "pcr") else ""
    )
    unknown = {unit: n for unit, n in units.items() if factors[unit] is None}
    return {
        NO_SETTING: map_lines("settings", settings, ", ".join(SETTINGS)),
        NO_VALUE: f'[values.{test}]\n"" = "ignore"',
        TEXT: map_lines(f"values.{test}", texts, results),
        OPEN_BOUND: map_lines(f"values.{test}", {}, results),
        NO_UNIT: map_lines(f"units.{test}", {"": 1}, choices),
        UNKNOWN_UNIT: warning + map_lines(f"units.{test}", unknown, choices),
        IMPOSSIBLE: map_lines(f"units.{test}", {u: n for u, n in units.items() if (factors[u] or 0) > 0}, choices),
    }
