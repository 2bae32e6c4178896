"""What a spelling of a setting, a test or a unit means, by a site's map or else by our own words."""

from collections.abc import Mapping

from nephrisk.clinical.codes import unwrapped
from nephrisk.clinical.lab_tests import TESTS, lab_test
from nephrisk.records.site_map import IGNORE, SiteMap, key, meaning_of, word_key
from nephrisk.tables.spellings import MISSING

NO_VISIT = "in no visit"  # and so an outpatient's, unless it is dated within a stay
UNCONFIRMED = "suspected or ruled out"  # in place of a diagnosis's setting
UNFIT = "unfit to score"  # in place of a result's setting: it is not used, but can hold a risk back
LEFT_OUT, BLANK = -1, -2  # in place of a unit's factor, and of a setting's position
_SETTING_SPELLINGS = {
    **dict.fromkeys(["outpatient", "out-patient", "ambulatory", "amb", "op", NO_VISIT], "outpatient"),
    **dict.fromkeys(["inpatient", "in-patient", "imp", "ip"], "inpatient"),
    **dict.fromkeys(["emergency", "emer", "er", "ed"], "emergency"),
    **dict.fromkeys(["problem_list", "problem list", "problem-list"], "problem_list"),
    UNFIT: "unknown",
}


def setting_of(spelling: str, site_map: SiteMap) -> str | None:
    """One of SETTINGS, "problem_list" or "ignore"; "unknown" for UNFIT; None if it has no meaning."""
    return meaning_of(spelling, site_map.settings, _SETTING_SPELLINGS)


def named_test(spelling: str, site_map: SiteMap) -> str | None:
    test = lab_test(word_key(spelling))
    return site_map.tests.get(key(spelling), site_map.tests.get(word_key(spelling), test.name if test else None))


def unit_factor(test: str, spelling: str, site_map: SiteMap) -> float | None:
    """To the test's own unit; LEFT_OUT if the map ignores the unit, BLANK if there is none, and None if unknown."""
    mapped: Mapping[str, str] = site_map.units.get(test, {})
    blank = key(spelling) in MISSING
    unit = mapped.get(key(spelling), mapped.get("", spelling) if blank else spelling)
    if unit == IGNORE:
        return LEFT_OUT
    known = TESTS[test].known_unit(unwrapped(unit))
    return TESTS[test].units[known] if known else BLANK if blank else None
