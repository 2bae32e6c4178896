"""Both risks, year by year, for a few imagined patients."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nephrisk.clinical.variables import CONCEPTS
from nephrisk.evaluation.risk_distribution import DEATHS
from nephrisk.model import Model, outcome_label
from nephrisk.model.prediction import Prediction
from nephrisk.report.blocks import Block, Paragraph
from nephrisk.report.drawing import COLORS, drawing, marker, percent_axis, short
from nephrisk.report.panels import width_for
from nephrisk.words import years

_MOST_NUMBERED = 10


class Patient(NamedTuple):
    age: int
    sex: str
    egfr: int
    acr_mg_g: int

    def __str__(self) -> str:
        return f"{'Man' if self.sex == 'male' else 'Woman'} of {self.age}, eGFR {self.egfr}, ACR {self.acr_mg_g:,} mg/g"


# The first two are those of Liu et al. (BMJ 2024).
PATIENTS = (
    Patient(80, "male", 30, 100),
    Patient(75, "female", 20, 500),
    Patient(55, "male", 25, 1000),
    Patient(85, "female", 40, 15),
)


def example_risks(model: Model) -> Prediction | None:
    """With no other disease, steady results and no other test. None if the Model needs to know anything else."""
    known = pd.DataFrame(PATIENTS)
    known = known.assign(egfr_mean=known["egfr"], egfr_slope=0, log_acr_mean=np.log(known["acr_mg_g"]), admissions=0)
    for each in model.inputs:
        if each.name in CONCEPTS and each.kind == "yes_no":
            known[each.name] = "no"
        elif each.name not in known:
            if not each.if_missing:
                return None
            known[each.name] = math.nan
    return model.score(known)


def examples_figure(model: Model, rivals: Mapping[float, Model]) -> list[Block]:
    """For a Model of kidney failure and death. `rivals` give the risk of kidney failure alone, by horizon."""
    death = next((name for name in DEATHS if name in model.outcomes), None)
    if death is None or "kidney_failure" not in model.outcomes:
        return []
    title, ours = f"Risks from {model.name} for imagined patients", example_risks(model)
    if ours is None or not ours.scored.any():
        why = "the model is not for them" if ours else "the model needs inputs that they can’t be assumed to have"
        return [Paragraph(f"Not drawn: {why}.", lead=f"{title}.")]
    theirs = {
        horizon: found.risks["kidney_failure"][rival.horizons.index(horizon)]
        for horizon, rival in rivals.items()
        if (found := example_risks(rival))
    }
    drawn = np.flatnonzero(ours.scored).tolist()
    with drawing(len(drawn), width=width_for(len(drawn))) as canvas:
        for axes, at in zip(canvas.axes, drawn, strict=True):
            _path(axes, ours, at, death)
            for series, (horizon, risks) in enumerate(theirs.items(), 1):
                name = f"{short(rivals[horizon].name)} at {years(horizon)}"
                style = marker(series, name, marker="v", ms=6, mfc="white" if series % 2 else None, clip_on=False)
                axes.plot(risks[at], 0.03, transform=axes.get_xaxis_transform(), **style)
            axes.set(title=str(PATIENTS[at]), xlabel="Risk of kidney failure", ylabel=f"Risk of {outcome_label(death)}")
            axes.set(xlim=(0, 1.05 * axes.get_xlim()[1]), ylim=(0, min(1, 1.12 * axes.get_ylim()[1])))
            percent_axis(axes.xaxis, axes.yaxis)
        canvas.legend()
        caption = "Each diamond gives both risks within the number of years beside it"
        caption += ", and its lines are 95% intervals." if ours.bounds.keys() & {"kidney_failure", death} else "."
        if theirs:
            caption += " Triangles give the best other model’s risk of kidney failure at that horizon."
        caption += " The patients have steady results, no other tests and no other disease. The panels’ scales differ."
        who = "; ".join(str(PATIENTS[at]) for at in drawn)
        alt = f"The risk of {outcome_label(death)} against that of kidney failure. Panels: {who}."
        return [canvas.figure(title, caption=caption, alt=alt)]


def _path(axes: Axes, risks: Prediction, at: int, death: str) -> None:
    horizons = np.array(risks.model.horizons)
    shown = np.arange(len(horizons))[:: -math.ceil(len(horizons) / _MOST_NUMBERED)]
    x, y = (risks.risks[name][shown, at] for name in ("kidney_failure", death))
    style: dict[str, Any] = {"color": COLORS[0], "linewidth": 0.7}
    for name, draw, middle in (("kidney_failure", axes.hlines, y), (death, axes.vlines, x)):
        if name in risks.bounds:
            draw(middle, *(side[shown, at] for side in risks.bounds[name]), **style)
    axes.plot(x, y, **marker(0, risks.model.name, marker="D", ms=4.5, linestyle=":", linewidth=0.7))
    for horizon, *point in zip(horizons[shown], x, y, strict=True):
        axes.annotate(f"{horizon:g}", (point[0], point[1]), (-3, 3), textcoords="offset points", ha="right")
