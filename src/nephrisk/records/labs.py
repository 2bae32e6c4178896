"""Laboratory results, each in its test's own unit, or set aside for a counted reason.

The engine reads the table twice: for its few spellings of test, unit and setting, which are made sense of here, and
then to convert every row.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ibis
from ibis import _

from nephrisk.clinical.criteria import SETTINGS
from nephrisk.clinical.lab_tests import DIPSTICK_MG_DL, DIPSTICK_PADDING, DIPSTICK_WORDS, TESTS
from nephrisk.clinical.numbers import COMPARATORS
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.records import parsing
from nephrisk.records.coverage import feed_days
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
from nephrisk.records.history import SIGNS, TEST_NUMBERS, UNKNOWN
from nephrisk.records.lab_spellings import (
    BLANK,
    LEFT_OUT,
    Spellings,
    look_alikes,
    read_spellings,
    totals,
    unit_factor,
    without_flag,
)
from nephrisk.records.layouts import Layout, setting_of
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
    *(IGNORED, OTHER_SETTING, UNUSABLE_PERSON, NOT_ADULT),
    *(NO_SETTING, NO_PERSON, NO_DATE, NO_VALUE, TEXT, NO_UNIT, UNKNOWN_UNIT, IMPOSSIBLE),
)
_NAMES = list(TESTS)
_SIGNS = {text: SIGNS[comparator] for text, comparator in COMPARATORS.items()}


@dataclass(frozen=True)
class Labs:
    """`recorded` has the columns of a History's `results`, and `table` those of its rows that the study can use.

    `days` are the first and last of the feed, if it has any of the tests asked for.
    """

    table: Table
    recorded: Table
    days: tuple[int, int] | None
    found: frozenset[str]  # the tests asked for that have rows, usable or not
    unknown_tests: Mapping[str, int]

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
) -> Labs:
    name, raw = layout.names["labs"], source.settled(layout.labs(needs_setting=settings is not None))
    spellings = read_spellings(source, raw)
    wanted = [row for row in spellings if row["name"] in tests]
    unknown = totals([row for row in spellings if row["name"] is None], "test")
    unnamed = sum(n for text, n in unknown.items() if key(text) in MISSING)
    account.check(f"rows of {name}", {NO_TEST: unnamed, USED: sum(row["n"] for row in spellings) - unnamed})
    alike = look_alikes(spellings, settings, source.site_map)
    unread = sum((alike[test] for test in tests), Counter[str]())
    advice = {LOOK_ALIKE: map_lines("tests", unread, ", ".join(tests)), NO_DATE: layout.date_column(name)}

    rows = with_persons(
        source,
        raw.filter(parsing.one_of(raw.test, (row["test"] for row in wanted))),
        name,
        persons,
        "person_number",
        "birth_day",
        "usable",
    )
    judged = _judged(source.settled(_read(rows, wanted, source)), settings, source)
    results = source.keep(
        judged.select("person_number", "day", "test", "value", "sign", "setting", "status", "recorded")
    )
    groups = source.rows(results.group_by("test", "status").agg(n=_.count()))
    for test in tests:
        counts = {_STATUSES[group["status"]]: group["n"] for group in groups if _NAMES[group["test"]] == test}
        counts[LOOK_ALIKE] = alike[test].total()
        account.enter(name, test, counts)
        own = [row for row in wanted if row["name"] == test]
        texts = _texts(source, judged, test) if TEXT in counts and account.is_too_many(counts) else {}
        if (
            not own and counts[LOOK_ALIKE] < FEWEST_TO_QUOTE
        ):  # stray rows of a test that these records don't otherwise have
            continue
        account.check(f"{test} results", counts, advice | _advice(test, own, texts, source.site_map))
    if likely := commonest(unread):
        log.warning("These tests are not read. If they should be, name them in a --map file: %s.", "; ".join(likely))
    others = sum(row["n"] for row in spellings if row["name"] not in tests) - unread.total() - unnamed
    account.enter(name, "other tests", {OTHER_TEST: others, NO_TEST: unnamed})
    return Labs(
        results.filter(results.status < len(_USABLE)),
        results.filter(results.recorded),
        feed_days([row for row in spellings if row["name"] in tests and row["year"] is not None]),
        frozenset(row["name"] for row in wanted),
        unknown,
    )


def _read(t: Table, spellings: Spellings, source: Source) -> Table:
    """Each row's test, setting, unit factor, number, limit sign and the protein that a dipstick's grade stands for."""
    site_map = source.site_map
    places = {IGNORE: LEFT_OUT} | {setting: position for position, setting in enumerate(SETTINGS)}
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
            sign=ibis.literal(0, "int8"), grade=ibis.null("float64"), blank=t.number.isnull(), ignored=False
        )
    word = t.value.lower().re_replace(DIPSTICK_PADDING, "")
    t = source.settled(t.mutate(word=parsing.first([(t.test == TEST_NUMBERS["dipstick"], word)], "string")))
    grades = {text: float(DIPSTICK_MG_DL[grade]) for text, grade in DIPSTICK_WORDS.items()}
    signs = [(t.value.contains(text), sign) for text, sign in _SIGNS.items()]
    return t.mutate(
        sign=parsing.first(signs, "int8", 0),
        grade=parsing.first([(t.word.notnull(), parsing.lookup(t.word, grades, "float64"))], "float64"),
        blank=ibis.ifelse(t.number.isnull(), parsing.one_of(_value_key(t.value), MISSING), False),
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
    is_ignored, is_dated = (t.ignored | (t.factor == LEFT_OUT)).fill_null(False), parsing.is_dated(t.day)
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
    return t.mutate(
        status=_first_status(placements, t.reading),
        value=parsing.first([(is_read, ibis.coalesce(t.grade, t.value))], "float64"),
        sign=parsing.first([(is_read & t.grade.isnull(), t.sign)], "int8", 0),
        setting=setting,
        recorded=(t.usable & is_dated & ~is_ignored & (setting != LEFT_OUT) & (t.reading != _STATUSES.index(NO_VALUE))),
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
