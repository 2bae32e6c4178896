"""The columns in which a laboratory test may be given: one for each of its units, such as acr_mg_mmol."""

from functools import cache

from nephrisk.clinical.lab_tests import TESTS
from nephrisk.clinical.numbers import split_result
from nephrisk.errors import InputError
from nephrisk.tables.spellings import column_key

# The tests that mean nothing without a unit, by their variable: albumin_g_dl is albumin. Not eGFR, nor a dipstick.
TEST_OF = {test.concept: name for name, test in TESTS.items() if test.concept not in ("", name)}
NEED_A_UNIT = tuple(TEST_OF.values())
TAKE_A_UNIT = (*NEED_A_UNIT, "egfr", "dipstick")


@cache
def unit_columns(test: str) -> dict[str, str]:
    """Each column's unit, in order of preference."""
    return {column_key(f"{test} {unit}"): unit for unit in TESTS[test].units}


def usual_columns(test: str) -> list[str]:
    """Those that messages name."""
    return list(unit_columns(test))[:2]


def usual_units(test: str) -> list[str]:
    return list(TESTS[test].units)[:2]


def quantity(name: str, text: str) -> tuple[str, str]:
    """The column and the cell for a value typed with its unit: ("acr", "100 mg/g") is ("acr_mg_g", "100")."""
    test = column_key(name)
    if test not in TAKE_A_UNIT:
        raise InputError(f"{name} takes no unit. These do: {', '.join(TAKE_A_UNIT)}.")
    result = split_result(text)
    if result and (unit := TESTS[test].known_unit(result.unit)):
        return column_key(f"{test} {unit}"), result.comparator + result.number
    if test not in NEED_A_UNIT:
        return test, text
    units = " or ".join(usual_units(test))
    if not result or not result.unit:
        raise InputError(f'{test} needs a number and its unit, {units}, such as "10 {TESTS[test].unit}".')
    raise InputError(f"The unit of {test} is not one that nephrisk knows. Give it in {units}.")


def check_same_unit(ours: str, theirs: str) -> None:
    """Raise if a header that is to be read as our column ends with another unit."""
    test, key = column_key(ours).partition("_")[0], column_key(theirs)
    if test not in TAKE_A_UNIT or not (own := unit_columns(test).get(column_key(ours))):
        return
    stated = (unit for each in TESTS.values() for unit in each.units if key.endswith(f"_{column_key(unit)}"))
    unit = unit_columns(test).get(key) or next(stated, own)
    if TESTS[test].units.get(unit) != TESTS[test].units[own]:
        if unit in TESTS[test].units:
            fix = f"Give --column {column_key(f'{test} {unit}')}={theirs}"
        else:
            fix = f"{unit} is no unit of {test}. Name another column"
        raise InputError(
            f"{theirs} says that it is in another unit than {ours}, and --column converts nothing. {fix}, or correct "
            "the header."
        )
