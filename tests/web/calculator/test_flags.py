import pytest
from ranked import MODEL

import nephrisk


@pytest.mark.slow
def test_flags_are_those_of_python(visit):
    page = visit(MODEL)
    page.choose("Had it before", "Yes")
    assert "Act now." in page.result  # before the form is complete
    page.choose("Band", "Untested")
    page.type("Age", "70")
    page.choose("Diabetes", "No")
    assert ("Act now." in page.result, "No risk" in page.result, page.figures) == (True, False, {})

    page.choose("Had it before", "No")
    expected = nephrisk.predict_one(MODEL, prior=0, band="untested", age=70, diabetes=0)
    assert page.figures == pytest.approx({"event_1y": expected["event_1y"]})
    assert f"{expected['note'].capitalize()}." in page.result
    page.choose("Band", "Low")
    assert "Test them" not in page.result
