"""People, predicted risks and observed risks, by stage, albuminuria and age."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from nephrisk.clinical.stages import STAGES
from nephrisk.report.blocks import Block
from nephrisk.report.drawing import GRAY, INK, drawing, marker, percent_axis, short
from nephrisk.report.targets import longest_targets

GRADES = "A1 is an ACR under 30 mg/g, A2 is 30 to 300, and A3 is over 300."
_BAR = 0.21


def stages_in(frame: pd.DataFrame) -> list[str]:
    """From the mildest. Those with no eGFR come last."""
    return sorted(frame["stage"].unique(), key=lambda name: -STAGES.index(name) if name in STAGES else 1)


def grades_in(frame: pd.DataFrame) -> list[str]:
    return sorted(frame["albuminuria"].unique(), key=lambda name: (not name.startswith("A"), name))


class _Places:
    """Where each stage, age band and grade of albuminuria stands along a panel."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.stages, self.grades = stages_in(cells), grades_in(cells)
        self.ages = sorted(cells["age"].unique(), key=lambda band: (not band.startswith("under"), band))
        step = len(self.ages) + 0.5
        self.at = {(x, age): s * step + a for s, x in enumerate(self.stages) for a, age in enumerate(self.ages)}

    def by_grade(self, cells: pd.DataFrame) -> Iterator[tuple[int, list[float], pd.DataFrame]]:
        for series, grade in enumerate(self.grades):
            some, shift = cells[cells["albuminuria"] == grade], _BAR * (series - (len(self.grades) - 1) / 2)
            if len(some):
                yield series, [self.at[cell] + shift for cell in zip(some["stage"], some["age"], strict=True)], some

    def label(self, axes: Axes, *, is_last: bool) -> None:
        ages = [age.replace("under ", "<").replace(" to ", "–").replace(" or over", "+") for _, age in self.at]
        axes.set_xticks(list(self.at.values()) if is_last else [], ages if is_last else [], size=7)
        axes.set(xlim=(-0.75, max(self.at.values()) + 0.7), ylim=(0, 1.15 * axes.get_ylim()[1]))
        axes.set_xlabel("Age in years" if is_last else "")
        axes.grid(axis="y")
        for stage in self.stages:
            start = self.at[stage, self.ages[0]]
            axes.axvline(start - 0.75, color=GRAY, linewidth=0.5)
            axes.text(start - 0.55, 0.98, f"Stage {stage}", va="top", transform=axes.get_xaxis_transform())


def stage_figure(observed: pd.DataFrame, title: str, predicted: pd.DataFrame | None = None) -> list[Block]:
    """From the published `observed_by_stage`, and one model's `risks_by_stage`."""
    counted = observed.dropna(subset="people")
    if counted.empty:
        return []
    places = _Places(counted)
    if predicted is not None:
        predicted = predicted.dropna(subset="median")
        observed = observed.merge(predicted[["outcome", "horizon"]].drop_duplicates())
    chosen = longest_targets(observed, "observed")
    with drawing(1 + len(chosen), across=1, height=1.75) as canvas:
        first, *others = canvas.axes
        for series, x, some in places.by_grade(counted.drop_duplicates(["stage", "albuminuria", "age"])):
            name = f" Albuminuria {places.grades[series]}"
            first.bar(x, some["people"].to_numpy(float), _BAR, color=marker(series)["color"], label=name)
        first.set(title="People", ylabel="People")
        for axes, target in zip(others, chosen, strict=True):
            for series, x, some in places.by_grade(target.of(observed).dropna(subset="observed")):
                axes.bar(x, some["observed"], _BAR, color=marker(series)["color"], alpha=0.45)
            for series, x, some in places.by_grade(target.of(predicted)) if predicted is not None else ():
                axes.vlines(x, some["q1"], some["q3"], color=INK, linewidth=0.8)
                axes.plot(x, some["median"], **marker(series, mec=INK, mew=0.6, ms=3.8, clip_on=False))
            axes.set(title=short(str(target), 60), ylabel="Risk")
            percent_axis(axes.yaxis)
        for axes in canvas.axes:
            places.label(axes, is_last=axes is canvas.axes[-1])
        canvas.legend()
        caption = (
            "The top panel counts the people of each stage, age and albuminuria. Below, bars are their observed risks. "
        )
        if predicted is not None:
            caption += (
                "Each mark is their middle predicted risk, and its line spans the middle half of them. Where a few "
                "have much higher risks than the rest, a right model’s mark lies below the top of the bar. "
            )
        caption += f"{GRADES} A missing bar is 0, hidden or not known."
        alt = "People and their risks, by stage of kidney disease, age band and albuminuria."
        return [canvas.figure(title, caption=caption, alt=alt)]
