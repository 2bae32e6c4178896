"""Figures as files and as Matplotlib objects, and first pages in a notebook."""

import base64
import html
import pickle
import re
from xml.etree import ElementTree

import matplotlib.figure
import pytest
from reading import first_page

import nephrisk

SVG = "{http://www.w3.org/2000/svg}"
NAME = '../<b>"ours"\x07'


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    out, cohort = tmp_path_factory.mktemp("tested"), nephrisk.simulate_cohort(400, seed=1)
    risks = cohort[["id"]].assign(death_5y=cohort.true_death_5y)
    return nephrisk.evaluate(cohort, risks={NAME: risks}, out=out, exact=True), out


def words(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_each_of_a_report_s_figures_is_a_file_that_keeps_its_marks(tested):
    report, files = (tested[1] / "report.html").read_text(), sorted((tested[1] / "figures").iterdir())
    shown = re.findall(r'svg\+xml;base64,([^"]+)">\n<figcaption><strong>Figure (\d+)\.', report)
    assert len(shown) > 2
    for file, (image, number) in zip(files, shown, strict=True):
        assert re.fullmatch(rf"0{number}(-[a-z0-9]+)+\.svg", file.name)
        mark, *rest = words(file.read_bytes())
        assert mark == "SIMULATED DATA. EXACT FIGURES: not to leave the enclave"
        assert rest == words(base64.b64decode(image))


def test_a_result_gives_the_same_figures_and_first_page_even_after_pickling(tested):
    result, out = pickle.loads(pickle.dumps(tested[0])), tested[1]
    figures = result.figures()
    assert list(figures) == sorted(file.stem for file in (out / "figures").iterdir())
    first = next(iter(figures.values()))
    assert isinstance(first, matplotlib.figure.Figure)
    first.axes[0].set_xlabel("Changed")
    assert {"Changed", "SIMULATED DATA. EXACT FIGURES: not to leave the enclave"} <= set(words(first._repr_svg_()))

    (framed,) = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>', result._repr_html_()).groups()
    assert first_page(html.unescape(framed)) == first_page((out / "report.html").read_text())
    assert "<section" not in html.unescape(framed)
