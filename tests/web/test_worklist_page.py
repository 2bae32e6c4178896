"""The worklist's page, as a nurse uses it."""

import pytest
from support import assert_accessible

import nephrisk

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    nephrisk.simulate_records(1500, 1, folder / "records")
    nephrisk.worklist(folder / "records", "kfre-uk", folder / "before", as_of="2019-10-01")
    return folder / "now", nephrisk.worklist(folder / "records", "kfre-uk", folder / "now", previous=folder / "before")


@pytest.fixture
def page(chromium, lists):
    page, problems = chromium.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    page.goto((lists[0] / "worklist.html").as_uri())
    yield page
    page.close()
    assert problems == []


def shown(page):
    return page.locator("#list tbody th").all_inner_texts()


def test_filters_give_the_tables_rows(page, lists):
    table = lists[1].table
    assert shown(page) == table["id"][:50].tolist()
    page.get_by_role("button", name="Next page").click()
    assert shown(page) == table["id"][50:100].tolist()
    page.get_by_label("Test due").check()
    page.get_by_label("Clinic").select_option(label="North")
    page.get_by_label("Only new").check()
    wanted = table.query("action == 'test_due' and clinic == 'North' and new == 1")["id"].tolist()
    assert shown(page) == wanted != []
    page.get_by_role("button", name="Clear").click()
    page.get_by_text(f"of {len(table)}").wait_for()


def test_a_patient_is_found_and_read_by_keyboard(page, lists):
    row = lists[1].table.query("action == 'refer'").iloc[0]
    page.keyboard.press("/")
    page.keyboard.type(row["id"])
    page.keyboard.press("Enter")
    details = page.locator("#patient")
    for words in (f"Patient {row['id']}\n", f"{row['kidney_failure_5y']:.1%}", f"on {row['egfr_date']}"):
        assert words in details.inner_text()
    details.locator("summary").first.press("Enter")
    assert f"{row['egfr_date']}: {row['egfr']:.3g}" in details.locator("details").first.inner_text()
    page.get_by_label("Find a patient").fill("")
    page.keyboard.press("Enter")
    page.keyboard.press("PageDown")
    page.keyboard.press("ArrowUp")
    assert details.locator("h2").inner_text() == f"Patient {lists[1].table['id'][49]}"
    assert page.evaluate("document.activeElement.textContent") == lists[1].table["id"][49]


def test_nobody_unscored_looks_safe(page):
    page.get_by_label("Only those not scored").check()
    rows = page.locator("#list tbody tr").all_inner_texts()
    assert rows
    assert all("Not scored" in row and "No new action" not in row for row in rows)
    assert "(needs an outpatient" in page.locator("#patient").inner_text()


@pytest.mark.parametrize("width", [375, 1400])
def test_it_passes_axe(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    assert_accessible(page)
    page.get_by_label("Refer to a kidney specialist").check()
    assert_accessible(page)
