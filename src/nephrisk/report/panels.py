"""A figure with a panel for each outcome and horizon."""

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes

from nephrisk.report.blocks import Block, Paragraph
from nephrisk.report.drawing import WIDTH, drawing, short
from nephrisk.report.targets import main_targets
from nephrisk.words import listed


def panels(
    frame: pd.DataFrame, value: str, draw: Callable[[Axes, pd.DataFrame], None], title: str, *, caption: str, alt: str
) -> list[Block]:
    """`draw` gets each panel's rows that have a `value`. With none at all, a sentence says why instead."""
    if frame.empty:
        return []
    wanted = {target: target.of(frame) for target in main_targets(frame, value)}
    known = {target: some.dropna(subset=value) for target, some in wanted.items() if some[value].notna().any()}
    lacking = [target for target in wanted if target not in known]
    reasons = "; ".join(dict.fromkeys(reason for target in lacking for reason in wanted[target]["note"]))
    if not known:
        return [Paragraph(f"Not drawn: {reasons}.", lead=f"{title}.")]
    with drawing(len(known), height=2.15, width=width_for(len(known))) as canvas:
        for axes, (target, some) in zip(canvas.axes, known.items(), strict=True):
            axes.set_title(short(str(target), 44))
            draw(axes, some)
        canvas.legend()
        if lacking:
            caption += f" No panel for {listed(str(target).lower() for target in lacking)}: {reasons}."
        return [canvas.figure(title, caption=caption, alt=f"{alt}. Panels: {listed(map(str, known))}.")]


def width_for(panels: int) -> float:
    """A lone panel would be too flat across the whole page."""
    return WIDTH if panels > 1 else 0.65 * WIDTH
