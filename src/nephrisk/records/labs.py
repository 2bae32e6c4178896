"""Laboratory results, each in its test's own unit, or set aside for a counted reason.

The engine reads the table twice: for its few spellings of test, unit and setting, which are made sense of here, and
then to convert every row.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ibis
import numpy as np
from ibis import _

from nephrisk.clinical.criteria import SETTINGS
from nephrisk.clinical.lab_tests import DIPSTICK_MG_DL, DIPSTICK_PADDING, DIPSTICK_WORDS, TESTS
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
from nephrisk.records.meanings import BLANK, LEFT_OUT, NO_VISIT, setting_of, unit_factor
from nephrisk.records.persons import with_persons
from nephrisk.records.site_map import IGNORE, SiteMap, key
from nephrisk.records.source import Column, Source, Table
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
    def is_test(*names: str) -> Column:
        return ibis.or_(*(_.test == TEST_NUMBERS[name] for name in names))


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
    name, raw = layout.names["labs"], source.settled(layout.labs(needs_setting=settings is not None))
    spellings = read_spellings(source, raw)
    wanted = [row for row in spellings if row["name"] in tests]
    others = totals([row for row in spellings if row["name"] is None], "test")
    described, unknown = layout.unknown_tests(others), Counter[str]()
    for text, n in others.items():
        unknown[described[text].key] += n
    unnamed = sum(n for text, n in others.items() if key(text) in MISSING)
    account.check(f"rows of {name}", {NO_TEST: unnamed, USED: sum(row["n"] for row in spellings) - unnamed})
    alike = look_alikes(spellings, described, settings, source.site_map)
    unread = sum((alike[test] for test in tests), Counter[str]())
    names = {each.key: each.words for each in described.values()}

    rows = with_persons(
        source,
        raw.filter(parsing.one_of(raw.test, (row["test"] for row in wanted))),
        name,
        persons,
        "person_number",
        "birth_day",
        "usable",
        "dated",
    )
    judged = _judged(source.settled(_read(rows, wanted, source)), settings, source)
    results = source.keep(
        judged.select("person_number", "day", "test", "value", "sign", "setting", "status", "recorded")
    )
    groups = source.frame(results.group_by("test", "status", "day").agg(n=_.count()))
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
    not_needed = sum(row["n"] for row in spellings if row["name"] not in tests) - unread.total() - unnamed
    account.enter(name, "other tests", {OTHER_TEST: not_needed, NO_TEST: unnamed})
    account.enter(name, "results with no visit", {PLACED: totals(wanted, "setting")[NO_VISIT]})
    return Labs(
        results.filter(results.status < len(_USABLE)),
        results.filter(results.recorded),
        feeds,
        frozenset(row["name"] for row in wanted),
        frozenset(unfit),
        unknown,
    )


def _read(t: Table, spellings: Spellings, source: Source) -> Table:
    """Each row's test, setting, unit factor, number, limit sign and the protein that a dipstick's grade stands for."""
    site_map = source.site_map
    places = {IGNORE: LEFT_OUT} | {setting: SETTING_NAMES.index(setting) for setting in (*SETTINGS, "unknown")}
    settings = {text: places.get(setting_of(text, site_map) or "") for text in totals(spellings, "setting")}
    t = t.mutate(
        test=parsing.lookup(t.test, {row["test"]: TEST_NUMBERS[row["name"]] for row in spellings}, "int8"),
        setting=parsing.lookup(t.setting, settings, "int8"),
    )
    t, factors = source.settled(t), []
    mark = parsing.decimal_mark(spellings) if t.value.type().is_string() else "."  # a map turns numbers into text
    for test in sorted({row["name"] for row in spellings}):
        units = {row["unit"] for row in spellings if row["name"] == test}
        meanings = {unit: unit_factor(test, unit, site_map) for unit in sorted(units)}
        factors.append((t.test == TEST_NUMBERS[test], parsing.lookup(t.unit, meanings, "float64")))
    t = source.settled(t.mutate(factor=parsing.first(factors, "float64"), value=_mapped_value(t, site_map)))
    t = source.settled(t.mutate(number=parsing.number(t.value, source.engine, mark, without_flag)))
    if not t.value.type().is_string():
        return t.mutate(
            sign=ibis.literal(0, "int8"),
            grade=ibis.null("float64"),
            blank=t.number.isnull(),
            ignored=False,
            conflicting=False,
        )
    word = t.value.lower().re_replace(DIPSTICK_PADDING, "")
    t = source.settled(t.mutate(word=parsing.first([(t.test == TEST_NUMBERS["dipstick"], word)], "string")))
    grades = {text: float(DIPSTICK_MG_DL[grade]) for text, grade in DIPSTICK_WORDS.items()}
    signs = [(t.value.contains(text), sign) for text, sign in _SIGNS.items()]
    return t.mutate(
        sign=parsing.first(signs, "int8", 0),
        grade=parsing.first([(t.word.notnull(), parsing.lookup(t.word, grades, "float64"))], "float64"),
        blank=ibis.ifelse(t.number.isnull(), parsing.one_of(_value_key(t.value), MISSING), False),
        conflicting=t.value.startswith("<>"),
        ignored=(t.value == IGNORE).fill_null(False) if site_map.values else False,
    )


def _value_key(value: Column) -> Column:
    return parsing.text(value).lower().re_replace(r"^\s+|\s+$", "")


def _mapped_value(t: Table, site_map: SiteMap) -> Column:
    if not site_map.values:
        return t.value
    branches = [
        (
            (t.test == TEST_NUMBERS[test])
            & parsing.one_of(_value_key(t.value), [key(theirs)] if key(theirs) else MISSING),
            ours,
        )
        for test, meanings in site_map.values.items()
        for theirs, ours in meanings.items()
    ]
    return parsing.first(branches, "string", t.value.cast("string"))


def _judged(t: Table, settings: Sequence[str] | None, source: Source) -> Table:
    """Each row's `status`, a position in _STATUSES; its `value` in the test's unit; and whether it is `recorded`."""
    is_dipstick = t.test == TEST_NUMBERS["dipstick"]
    t = t.mutate(
        text=t.value,
        value=t.number * t.factor,
        grade=parsing.first([(is_dipstick & (t.number == 0) & (t.sign == 0), 0.0)], "float64", t.grade),
    )
    low, high = (
        parsing.lookup(t.test, {at: float(test.possible[end]) for at, test in enumerate(TESTS.values())}, "float64")
        for end in (0, 1)
    )
    egfr = TESTS["egfr"]
    is_open = ((t.sign < 0) & (t.value > egfr.highest_below)) | ((t.sign > 0) & (t.value < egfr.lowest_above))
    readings = [
        (t.grade.notnull(), USED),
        (t.blank, NO_VALUE),
        (t.number == 0, ZERO),
        (t.conflicting, CONFLICT),
        (t.number.isnull(), TEXT),
        (t.factor == BLANK, NO_UNIT),
        (t.factor.isnull(), UNKNOWN_UNIT),
        (~t.value.between(low, high), IMPOSSIBLE),
        ((t.test == TEST_NUMBERS["egfr"]) & is_open, OPEN_BOUND),
        (t.sign < 0, BELOW),
        (t.sign > 0, ABOVE),
        ((t.factor != 1) | is_dipstick, CONVERTED),
    ]
    t = source.settled(t.mutate(reading=_first_status(readings, _STATUSES.index(USED))))
    age = (t.day - t.birth_day).cast("float64") / DAYS_PER_YEAR
    is_ignored = (t.ignored | (t.factor == LEFT_OUT)).fill_null(False)
    is_dated = parsing.is_dated(t.day) & ~(t.dated & (age < -1)).fill_null(False)
    placements = [
        (t.setting == LEFT_OUT, IGNORED),
        (t.setting.notnull() & ~parsing.one_of(t.setting, map(SETTINGS.index, settings or SETTINGS)), OTHER_SETTING),
        (is_ignored, IGNORED),
        (t.setting.isnull() & (settings is not None), NO_SETTING),
        (t.person_number.isnull(), NO_PERSON),
        (~t.usable, UNUSABLE_PERSON),
        (~is_dated, NO_DATE),
        (~age.between(ADULT_AGE, CONCEPTS["age"].possible[1]), NOT_ADULT),
    ]
    setting, is_read = t.setting.fill_null(UNKNOWN), t.reading <= _STATUSES.index(OPEN_BOUND)
    is_empty = parsing.one_of(t.reading, map(_STATUSES.index, (NO_VALUE, ZERO)))
    return t.mutate(
        status=_first_status(placements, t.reading),
        value=parsing.first([(is_read, ibis.coalesce(t.grade, t.value))], "float64"),
        sign=parsing.first([(is_read & t.grade.isnull(), t.sign)], "int8", 0),
        setting=setting,
        day=parsing.first([(is_dated, t.day)], "int32"),
        recorded=t.dated & is_dated & ~is_ignored & (setting != LEFT_OUT) & ~is_empty,
    )


def _first_status(statuses: Sequence[tuple[Column, RowStatus]], otherwise: Column) -> Column:
    return parsing.first([(holds, _STATUSES.index(status)) for holds, status in statuses], "int8", otherwise)


def _texts(source: Source, judged: Table, test: str) -> dict[str, int]:
    """Texts given for a number to so many people that they are the laboratory's stock phrases."""
    rows = judged.filter(Labs.is_test(test) & (_.status == _STATUSES.index(TEXT)))
    texts = rows.group_by("text").agg(n=_.person_id.nunique()).filter(_.n >= FEWEST_TO_QUOTE)
    return {row["text"]: row["n"] for row in source.rows(texts.order_by(_.n.desc()).limit(20))}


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
