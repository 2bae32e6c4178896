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
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.records import parsing
from nephrisk.records.coverage import feed_days
from nephrisk.records.data_quality import (
    IGNORED,
    NO_DATE,
    NO_PERSON,
    USED,
    DataQuality,
    RowStatus,
    commonest,
    map_lines,
)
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
from nephrisk.stats.disclosure import SMALLEST
from nephrisk.stats.survival.follow_up import DAYS_PER_YEAR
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
VAGUE = RowStatus("unusable", "a limit that leaves the stage open", f"Give each a value, or ignore it, {_IN_MAP}")
LOOK_ALIKE = RowStatus("unusable", "an unknown name that looks like this test", f"Say which test each is, {_IN_MAP}")
NO_TEST = RowStatus("unusable", "no test named", "Fill the column test, or drop those rows.")
_USABLE = (USED, CONVERTED, BELOW, ABOVE)
_STATUSES = (
    *_USABLE,
    *(IGNORED, OTHER_SETTING, UNUSABLE_PERSON, NOT_ADULT),
    *(NO_SETTING, NO_PERSON, NO_DATE, NO_VALUE, TEXT, NO_UNIT, UNKNOWN_UNIT, IMPOSSIBLE, VAGUE),
)
_NAMES = list(TESTS)


@dataclass(frozen=True)
class Labs:
    """`table` holds usable results of adults: person_id, day, test, value, above (">x"), setting, birth_day, male.

    `test` and `setting` are positions in TESTS and SETTINGS, and a dipstick's value is one in DIPSTICK_MG_DL.
    `days` are the first and last of the feed, if it has any test that nephrisk knows.
    """

    table: Table
    days: tuple[int, int] | None
    found: frozenset[str]  # the tests asked for that have rows, usable or not
    unknown_tests: Mapping[str, int]

    @staticmethod
    def is_test(*names: str) -> Column:
        return ibis.or_(*(_.test == _NAMES.index(name) for name in names))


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
        "birth_day",
        "male",
        "usable",
    )
    judged = _judged(source.settled(_read(rows, wanted, source)), settings)
    results = source.keep(judged.select("person_id", "day", "test", "value", "setting", "birth_day", "male", "status"))
    groups = source.rows(results.group_by("test", "status").agg(n=_.count()))
    for test in tests:
        counts = {_STATUSES[group["status"]]: group["n"] for group in groups if _NAMES[group["test"]] == test}
        counts[LOOK_ALIKE] = alike[test].total()
        account.enter(name, test, counts)
        own = [row for row in wanted if row["name"] == test]
        texts = _texts(source, judged, test) if TEXT in counts and account.is_too_many(counts) else {}
        if not own and counts[LOOK_ALIKE] < SMALLEST:  # stray rows of a test that these records don't otherwise have
            continue
        account.check(f"{test} results", counts, advice | _advice(test, own, texts, source.site_map))
    if likely := commonest(unread):
        log.warning("These tests are not read. If they should be, name them in a --map file: %s.", "; ".join(likely))
    others = sum(row["n"] for row in spellings if row["name"] not in tests) - unread.total() - unnamed
    account.enter(name, "other tests", {OTHER_TEST: others, NO_TEST: unnamed})
    return Labs(
        results.filter(results.status < len(_USABLE)).mutate(above=_.status == _STATUSES.index(ABOVE)).drop("status"),
        feed_days([row for row in spellings if row["name"] in tests and row["year"] is not None]),
        frozenset(row["name"] for row in wanted),
        unknown,
    )


def _read(t: Table, spellings: Spellings, source: Source) -> Table:
    """Each row's test, setting, unit factor, number, limit sign and dipstick grade."""
    site_map = source.site_map
    places = {IGNORE: LEFT_OUT} | {setting: position for position, setting in enumerate(SETTINGS)}
    settings = {text: places.get(setting_of(text, site_map) or "") for text in totals(spellings, "setting")}
    t = t.mutate(
        test=parsing.lookup(t.test, {row["test"]: _NAMES.index(row["name"]) for row in spellings}, "int8"),
        setting=parsing.lookup(t.setting, settings, "int8"),
    )
    t, factors = source.settled(t), []
    mark = parsing.decimal_mark(spellings) if t.value.type().is_string() else "."  # a map turns numbers into text
    for test in sorted({row["name"] for row in spellings}):
        units = {row["unit"] for row in spellings if row["name"] == test}
        meanings = {unit: unit_factor(test, unit, site_map) for unit in sorted(units)}
        factors.append((t.test == _NAMES.index(test), parsing.lookup(t.unit, meanings, "float64")))
    t = source.settled(t.mutate(factor=parsing.first(factors, "float64"), value=_mapped_value(t, site_map)))
    t = source.settled(t.mutate(number=parsing.number(t.value, source.engine, mark, without_flag)))
    if not t.value.type().is_string():
        return t.mutate(sign=0, grade=ibis.null("int8"), blank=t.number.isnull(), ignored=False)
    word = t.value.lower().re_replace(DIPSTICK_PADDING, "")
    t = source.settled(t.mutate(word=parsing.first([(t.test == _NAMES.index("dipstick"), word)], "string")))
    grades = {text: list(DIPSTICK_MG_DL).index(grade) for text, grade in DIPSTICK_WORDS.items()}
    signs = [(t.value.contains(text), sign) for text, sign in {"<": -1, "≤": -1, ">": 1, "≥": 1}.items()]
    return t.mutate(
        sign=parsing.first(signs, "int8", 0),
        grade=parsing.first([(t.word.notnull(), parsing.lookup(t.word, grades, "int8"))], "int8"),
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
            (t.test == _NAMES.index(test))
            & parsing.one_of(_value_key(t.value), [key(theirs)] if key(theirs) else MISSING),
            ours,
        )
        for test, meanings in site_map.values.items()
        for theirs, ours in meanings.items()
    ]
    return parsing.first(branches, "string", t.value.cast("string"))


def _judged(t: Table, settings: Sequence[str] | None) -> Table:
    """Each row's `status`, a position in _STATUSES, and its `value` in the test's unit."""

    def by_test(values: Sequence[float]) -> Column:
        return parsing.lookup(
            t.test,
            {at: float(value) for at, value in enumerate(values[1:], 1) if value != values[0]},
            "float64",
            float(values[0]),
        )

    tests = TESTS.values()
    is_dipstick = t.test == _NAMES.index("dipstick")
    t = t.mutate(
        text=t.value,
        scaled=t.number * t.factor,
        grade=parsing.first([(is_dipstick & (t.number == 0) & (t.sign == 0), 0)], "int8", t.grade),
    )
    t = t.mutate(value=t.scaled * ibis.ifelse(t.sign < 0, by_test([test.below for test in tests]), 1.0))
    low, high = (by_test([test.possible[end] for test in tests]) for end in (0, 1))
    vague = [
        (t.test == at)
        & (((t.sign < 0) & (t.scaled > test.highest_below)) | ((t.sign > 0) & (t.scaled < test.lowest_above)))
        for at, test in enumerate(tests)
        if test.highest_below < test.possible[1]
    ]
    age = (t.day - t.birth_day).cast("float64") / DAYS_PER_YEAR
    statuses = [
        (t.setting == LEFT_OUT, IGNORED),
        (t.setting.notnull() & ~parsing.one_of(t.setting, map(SETTINGS.index, settings or SETTINGS)), OTHER_SETTING),
        (t.ignored | (t.factor == LEFT_OUT), IGNORED),
        (t.setting.isnull() & (settings is not None), NO_SETTING),
        (t.person_id.isnull(), NO_PERSON),
        (~t.usable, UNUSABLE_PERSON),
        (~parsing.is_dated(t.day), NO_DATE),
        (~age.between(ADULT_AGE, CONCEPTS["age"].possible[1]), NOT_ADULT),
        (t.grade.notnull(), USED),
        (t.blank, NO_VALUE),
        (t.number.isnull(), TEXT),
        (t.factor == BLANK, NO_UNIT),
        (t.factor.isnull(), UNKNOWN_UNIT),
        (~t.value.between(low, high), IMPOSSIBLE),
        (ibis.or_(*vague), VAGUE),
        (t.sign < 0, BELOW),
        (t.sign > 0, ABOVE),
        ((t.factor != 1) | (t.test == _NAMES.index("dipstick")), CONVERTED),
    ]
    steps = reversed(list(enumerate(DIPSTICK_MG_DL.values())))
    grade = ibis.coalesce(t.grade, parsing.first([(t.value >= least, grade) for grade, least in steps], "int8"))
    return t.mutate(
        status=parsing.first(
            [(holds, _STATUSES.index(status)) for holds, status in statuses], "int8", _STATUSES.index(USED)
        ),
        value=ibis.ifelse(t.test == _NAMES.index("dipstick"), grade.cast("float64"), t.value),
    )


def _texts(source: Source, judged: Table, test: str) -> dict[str, int]:
    """Texts given for a number to so many people that they are the laboratory's stock phrases."""
    rows = judged.filter(Labs.is_test(test) & (_.status == _STATUSES.index(TEXT)))
    texts = rows.group_by("text").agg(n=_.person_id.nunique()).filter(_.n >= SMALLEST)
    return {row["text"]: row["n"] for row in source.rows(texts.order_by(_.n.desc()).limit(20))}


def _advice(test: str, rows: Spellings, texts: Mapping[str, int], site_map: SiteMap) -> dict[RowStatus, str]:
    units, choices = totals(rows, "unit"), ", ".join(TESTS[test].units)
    factors = {unit: unit_factor(test, unit, site_map) for unit in units}
    settings = {text: n for text, n in totals(rows, "setting").items() if not setting_of(text, site_map)}
    results = ", ".join(DIPSTICK_MG_DL) if test == "dipstick" else "a number in quotes"
    warning = "# A concentration, such as mg/L, is no ratio to creatinine: ignore it.\n" * (test in ("acr", "pcr"))
    unknown = {unit: n for unit, n in units.items() if factors[unit] is None}
    return {
        NO_SETTING: map_lines("settings", settings, ", ".join(SETTINGS)),
        NO_VALUE: f'[values.{test}]\n"" = "ignore"',
        TEXT: map_lines(f"values.{test}", texts, results),
        VAGUE: map_lines(f"values.{test}", {}, results),
        NO_UNIT: map_lines(f"units.{test}", {"": 1}, choices),
        UNKNOWN_UNIT: warning + map_lines(f"units.{test}", unknown, choices),
        IMPOSSIBLE: map_lines(f"units.{test}", {u: n for u, n in units.items() if (factors[u] or 0) > 0}, choices),
    }
