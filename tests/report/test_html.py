import base64
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from nephrisk.report import Bullets, Callout, Code, Column, Facts, Page, Paragraph, Section, Signature, Table, formats
from nephrisk.report import render as render_page
from nephrisk.report.drawing import drawing, line, percent_axis
from nephrisk.words import listed, years

HOSTILE = "<b>$\\x$ & {{7*7}} 腎"


def figure(name):
    with drawing(2) as canvas:
        canvas.axes[0].plot([0, 1], [0, 1], **line(0, name))
        percent_axis(canvas.axes[0].xaxis)
        canvas.legend()
        return canvas.figure(name, caption=name, alt=f'"{name}')


def render(name, simulated=False):
    table = Table(name, pd.DataFrame({"a": [name], "b": [None]}), [Column("a", name), Column("b", name, str)], why="a")
    blocks = [name, Paragraph(name, lead=name), Bullets([name]), Callout(name, [name]), Facts([(name, name)])]
    blocks += [Code(name), table, figure(name), Signature([name])]
    return render_page(Page(name, simulated=simulated, subtitle=name, sections=[Section(name, blocks)]))


def test_users_names_stay_text_in_the_page_and_its_figures():
    html = render(HOSTILE + "\x00 !")
    assert "<b>" not in html
    assert "&lt;b&gt;$\\x$ &amp; {{7*7}} 腎" in html
    svg = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]+)', html)[1]))
    assert HOSTILE + "  !" in list(svg.itertext())


def test_the_same_page_gives_the_same_bytes_whatever_the_users_matplotlib_settings():
    first = render("plain")
    with matplotlib.rc_context({"lines.linewidth": 9, "axes.facecolor": "red", "text.usetex": True}):
        assert render("plain") == first
        assert matplotlib.rcParams["lines.linewidth"] == 9


def test_only_simulated_data_get_the_banner_and_every_page_gets_the_disclaimer():
    real, simulated = render("plain"), render("plain", simulated=True)
    assert "SIMULATED" in simulated
    assert "SIMULATED" not in real
    assert "research software, not a cleared medical device" in real


def test_a_missing_number_is_a_gap_with_its_reason():
    frame = pd.DataFrame(
        {
            "group": ["x", "x", "y", "y"],
            "auc": [0.8, np.nan, np.inf, 0.7],
            "lower": [0.75, np.nan, np.nan, np.nan],
            "upper": [0.85, np.nan, np.nan, np.nan],
            "note": ["", "no events", "no events", ""],
        }
    )
    column = Column("auc", "AUC", formats.ratio, interval=("lower", "upper"))
    rows, reasons = Table("", frame, [column], group="group", why="note").layout()
    assert [(row.heading, row.cells[0].text, row.cells[0].interval, row.cells[0].reason) for row in rows] == [
        ("x", "0.80", "(0.75 to 0.85)", 0),
        ("", "–", "", 1),
        ("y", "–", "", 1),
        ("", "0.70", "", 0),
    ]
    assert reasons == ["no events"]


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (formats.percent, 0.1234, "12.3%"),
        (formats.percent, -0.0001, "0.0%"),
        (formats.points, 0.05, "+5.0"),
        (formats.points, -0.05, "−5.0"),
        (formats.count, 12345.0, "12,345"),
        (formats.count, "<5", "<5"),
        (formats.threshold, 0.07, "7%"),
        (years, np.float64(1), "1 year"),
        (years, np.float64(2.5), "2.5 years"),
        (listed, "abc", "a, b and c"),
    ],
)
def test_formats(write, value, text):
    assert write(value) == text
