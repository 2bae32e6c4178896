"""Remake the manual's pictures, in Chromium.

python scripts/pictures.py FOLDER     # the folder in which the tutorial's commands were run
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def save(name: str, png: bytes) -> None:
    Image.open(io.BytesIO(png)).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE).save(
        IMAGES / f"{name}.png", optimize=True
    )


def take_pictures(page: Page, folder: Path) -> None:
    def visit(file: str, width: int, height: int) -> None:
        page.set_viewport_size({"width": width, "height": height})
        page.goto((folder / file).resolve().as_uri())

    visit("results/report.html", 900, 1200)
    save("report", page.locator("#summary").screenshot())
    save("calibration", page.locator("figure").first.screenshot())

    visit("monitored/report.html", 900, 1200)
    save("monitor", page.locator("#summary").screenshot())

    visit("week-2/worklist.html", 1440, 810)
    page.get_by_label("Refer to a kidney specialist").check()
    page.locator("#list tbody th").first.click()
    save("worklist", page.screenshot())

    visit("calculator.html", 1280, 880)
    for label, value in {"Age": "80", "eGFR": "22", "ACR": "300"}.items():
        page.get_by_role("textbox", name=label).fill(value)
    for group, answer in {"Sex": "Male", "Unit of ACR": "mg/g", "Diabetes": "Yes", "Cardiovascular": "No"}.items():
        page.get_by_role("radiogroup", name=group).get_by_role("radio", name=answer, exact=True).check()
    page.get_by_role("button", name="Show the risks").click()
    page.evaluate("scrollTo(0, 0)")
    save("calculator", page.screenshot())


if __name__ == "__main__":
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        take_pictures(browser.new_page(), Path(sys.argv[1]))
