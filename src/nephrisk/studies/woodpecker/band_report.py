"""Observed against predicted risk by band of score and by stage: the paper's Figure 2 and Table 3."""

import numpy as np
import pandas as pd

from nephrisk.evaluation.results import EVERYONE
from nephrisk.report import accuracy, formats
from nephrisk.report.blocks import Block, Figure
from nephrisk.report.drawing import GRAY, PALE, drawing, line, marker, percent_axis
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import rows
from nephrisk.studies.woodpecker.results import Woodpecker
from nephrisk.studies.woodpecker.testing import PUBLISHED
from nephrisk.words import capital

_IN_PAPER = ("logistic", "linear", "combined")


def band_blocks(result: Woodpecker) -> list[Block]:
    bands = result.published["bands"]
    bands = bands.assign(heading=bands["group"].map(accuracy.group_label).str.replace(":", ""))
    own = dict.fromkeys(name for name in (result.expression, PUBLISHED) if name in bands)
    observed = [Column("score", "Score"), Column("people", "People", formats.count)]
    observed.append(Column("observed", "Observed", formats.percent, interval=("lower", "upper")))
    means = "Each expression’s column is the mean of its risks"
    published = " “Published” is the score with its authors’ constants." if PUBLISHED in own else ""
    tables = [
        Table(
            "Observed risk against the model’s, by score, with 95% intervals",
            bands,
            [*observed, *(Column(name, capital(name), formats.percent) for name in own)],
            note=f"{means}. The model uses the {result.expression} one.{published} A band with no one has no row.",
            group="heading",
            why="note",
        ),
        Table(
            "The paper’s expressions, by score, in percent with 95% intervals",
            bands,
            [*observed[:2], Column("observed", "Observed", formats.fixed(1, scale=100)), *map(_predicted, _IN_PAPER)],
            note=f"{means}. Its interval shows only who happens to be in the band, and not the error of the ratios.",
            group="heading",
            why="note",
        ),
    ]
    everyone = rows(bands, group=EVERYONE)
    return [_figure(result, everyone), *tables] if everyone["observed"].notna().any() else [*tables]


def _predicted(name: str) -> Column:
    return Column(name, capital(name), formats.fixed(2, scale=100), interval=(f"{name}_lower", f"{name}_upper"))


def _figure(result: Woodpecker, bands: pd.DataFrame) -> Figure:
    at, (observed, lower, upper) = np.arange(len(bands)), bands[["observed", "lower", "upper"]].to_numpy(float).T
    with drawing(height=2.8) as canvas:
        (axes,) = canvas.axes
        axes.bar(at, observed, color=PALE, edgecolor=GRAY, linewidth=0.5, label="Observed, with 95% interval")
        axes.vlines(at, lower, upper, color=GRAY, linewidth=0.8)
        for series, name in enumerate(result.adaptation.expressions):
            used = name == result.expression
            style = line(series, capital(f"{name} (used)" if used else name), linewidth=2.4 if used else 1.2)
            axes.plot(at, bands[name].to_numpy(float), **marker(series) | style)
        labels = bands["score"].map(capital) + np.where(np.isnan(observed), "\n(no bar)", "")
        axes.set_xticks(at, labels, rotation=45 if len(at) > 8 else 0)
        axes.set(xlabel="Score", ylabel="Risk", ylim=0)
        percent_axis(axes.yaxis)
        canvas.legend()
        return canvas.figure(
            "Observed and predicted risk, by score",
            caption="An expression fits where its point is level with the top of the bar. Where a band has no bar, "
            "the table below says why.",
            alt="Bars of the observed risk in each band of score, with a line for each expression’s mean risk.",
        )
