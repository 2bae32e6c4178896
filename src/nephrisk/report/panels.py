"""A figure with a panel for each outcome and horizon."""

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes

from nephrisk.report.blocks import Block, Paragraph
from nephrisk.report.drawing import blank, drawing, short
from nephrisk.report.formats import listed
from nephrisk.report.targets import main_targets


def panels(
    frame: pd.DataFrame, value: str, draw: Callable[[Axes, pd.DataFrame], None], title: str, *, caption: str, alt: str
) -> list[Block]:
    """`draw` gets each panel's rows that have a `value`. With none at all, a sentence says why instead."""
    if frame.empty:
        return []
    chosen = main_targets(frame)
    known = [target.of(frame).dropna(subset=value) for target in chosen]
    reasons = [
        reason for target, some in zip(chosen, known, strict=True) if some.empty for reason in target.of(frame)["note"]
    ]
    why = f"{'; '.join(dict.fromkeys(filter(None, reasons))) or 'too few events'}."
    if all(some.empty for some in known):
        return [Paragraph(f"Not drawn: {why}", lead=f"{title}.")]
    with drawing(len(chosen), height=2.25, width=7 if len(chosen) > 1 else 4.6) as canvas:
        for axes, target, some in zip(canvas.axes, chosen, known, strict=True):
            axes.set_title(short(str(target), 44))
            if some.empty:
                blank(axes, "Not drawn")
            else:
                draw(axes, some)
        canvas.legend()
        caption += f" Not drawn: {why}" * any(some.empty for some in known)
        return [canvas.figure(title, caption=caption, alt=f"{alt}. Panels: {listed(map(str, chosen))}.")]
