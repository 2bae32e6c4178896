"""ROC curves."""

from collections.abc import Mapping

import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.report.blocks import Figure
from nephrisk.report.drawing import GRAY, drawing, line, percent_axis, short


def roc_curves(points: pd.DataFrame, by: str) -> dict[str, tuple[Floats, Floats]]:
    """A published table's curves, as `roc_figure` takes them."""
    return {
        str(name): (1 - own["specificity"].to_numpy(), own["sensitivity"].to_numpy())
        for name, own in points.groupby(by, sort=False)
    }


def roc_figure(title: str, curves: Mapping[str, tuple[Floats, Floats]], *, note: str = "") -> Figure:
    """`curves` gives, by name in the legend, 1 - specificity and sensitivity at points that may be shown."""
    with drawing(2, height=3.4) as canvas:
        axes, beside = canvas.axes
        for series, (name, points) in enumerate(curves.items()):
            axes.plot(*points, **line(series, short(name, 44), zorder=3 - series / 100, clip_on=False))
        axes.plot([0, 1], [0, 1], color=GRAY, linewidth=0.7, zorder=1, label="Chance")
        axes.set(xlabel="Others flagged (1 − specificity)", ylabel="Cases caught (sensitivity)")
        axes.set(xlim=(0, 1), ylim=(0, 1))
        percent_axis(axes.xaxis, axes.yaxis)
        beside.set_axis_off()
        beside.legend(*axes.get_legend_handles_labels(), loc="center left").set_in_layout(False)
        caption = (
            "Each curve shows what happens as more people are flagged, starting from the highest risk. The nearer it "
            "comes to the top left corner, the better the model ranks people. The area under it is the AUC: 1 is "
            "perfect, and the diagonal’s 0.5 is chance."
        )
        alt = f"ROC curves of {'; '.join(curves)}."
        return canvas.figure(title, caption=f"{caption} {note}".strip(), alt=alt)
