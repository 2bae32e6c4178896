import pytest

from nephrisk.clinical.numbers import lone_number, readings, split_result


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12", {".": 12, ",": 12}),
        ("1.5", {".": 1.5}),
        ("0,125", {",": 0.125}),
        ("1,234", {".": 1234, ",": 1.234}),
        ("1.234,5", {",": 1234.5}),
        ("1 234.5", {".": 1234.5}),
        ("-1.5e-003", {".": -0.0015}),
        *((text, {}) for text in ("", ".", "1,23,4", "1.2.3", "1e999", "nan", "1+")),
    ],
)
def test_what_a_number_can_mean(text, expected):
    assert readings(text) == expected


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("<3 mg/g", ("<", "3", "mg/g")),
        ("≥ 60", (">=", "60", "")),
        ("5.6 H", ("", "5.6", "")),
        ("1\u202f200 mg/L (high)", ("", "1 200", "mg/L")),
        ("88 umol/L", ("", "88", "umol/L")),
        ("see comment", None),
        ("1.2.3 mg/g", None),
    ],
)
def test_the_parts_of_a_typed_result(text, parts):
    assert split_result(text) == parts


def test_a_lone_number_is_read_only_if_it_has_one_meaning():
    texts = ["1.200", "1,200", "1,2", "1200", "x"]
    assert [lone_number(text, may_be_thousands=False) for text in texts] == [1.2, None, 1.2, 1200, None]
    assert [lone_number(text, may_be_thousands=True) for text in texts] == [None, None, 1.2, 1200, None]
