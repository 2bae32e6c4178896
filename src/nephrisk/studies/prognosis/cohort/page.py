"""The flow chart and the account of the data, with small counts hidden, so that they may leave the enclave."""

import textwrap

import numpy as np
import pandas as pd

from nephrisk.report import Block, Callout, Column, Facts, Figure, Page, Section, Table, formats, render
from nephrisk.report.drawing import COLORS, GRAY, drawing
from nephrisk.stats.disclosure import SMALLEST, hide, is_small
from nephrisk.studies.prognosis.cohort.building import BuiltCohort

HIDDEN = "hidden"


def public_flow(flow: pd.DataFrame) -> pd.DataFrame:
    """Those left out at each step and those who entered add up to the first number, so one can give another away."""
    excluded, remaining = flow["excluded"].to_numpy(), flow["remaining"].to_numpy()
    hidden = hide([*excluded[1:], remaining[-1]])
    before = np.array([0, *hidden[:-1].cumsum()])
    between = (before > 0) & (before < hidden.sum())
    return flow.assign(
        excluded=_written(excluded, np.array([False, *hidden[:-1]])),
        remaining=_written(remaining, between | is_small(remaining)),
    )


def public_account(account: pd.DataFrame) -> pd.DataFrame:
    """Each table's counts add up to its size, which may be known from elsewhere."""
    hidden = account.groupby("table", sort=False)["rows"].transform(lambda rows: hide(rows).astype(int)) > 0
    return account.assign(rows=_written(account["rows"].to_numpy(), hidden.to_numpy()))


def _written(counts: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    return np.where(hidden, HIDDEN, counts.astype(str))


def shown(count: str) -> str:
    return count if count == HIDDEN else formats.count(int(count))


def _lines(flow: pd.DataFrame) -> list[tuple[str, str]]:
    """The first number, those left out, and the last, each with its label."""
    labels = [*flow["step"], "In the cohort"]
    counts = [flow["remaining"].iloc[0], *flow["excluded"].iloc[1:], flow["remaining"].iloc[-1]]
    return list(zip(labels, map(shown, counts), strict=True))


def flow_text(built: BuiltCohort) -> str:
    first, *left_out, last = _lines(public_flow(built.flow))
    lines = [first, *((f"  left out: {label}", count) for label, count in left_out), last]
    heading = f"{'Simulated records. ' * built.simulated}Entry from {built.entry_start}, study end {built.study_end}."
    return "\n".join([heading, *(f"{count:>11}  {label}" for label, count in lines)])


def flow_page(built: BuiltCohort) -> str:
    account = public_account(built.account)
    account["heading"] = account["table"].where(account["item"] == "all", account["table"] + ": " + account["item"])
    columns = [Column("use", "Use"), Column("reason", "Reason"), Column("rows", "Rows", shown)]
    note = "Rows are left out by a rule, and unusable by a fault in the data. Only outpatient tests count."
    summary: list[Block] = [Callout("Before you use this cohort", built.cautions, "warning")] if built.cautions else []
    summary += [
        Facts(
            [
                ("Entry and follow-up", f"{built.entry_start} to {built.study_end}"),
                ("eGFR", f"CKD-EPI {built.egfr_equation}, without race"),
                ("Maintenance dialysis", f"From {built.dialysis_from}"),
            ]
        ),
        _chart(public_flow(built.flow)),
    ]
    sections = [
        Section("Account of the data", [Table("What became of each row", account, columns, note=note, group="heading")])
    ]
    subtitle = "Adults with newly documented stage G3b or G4 chronic kidney disease"
    return render(
        Page("Who is in the cohort", simulated=built.simulated, subtitle=subtitle, summary=summary, sections=sections)
    )


def _chart(flow: pd.DataFrame) -> Figure:
    steps = len(flow) - 1
    line = {"color": GRAY, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    with drawing(height=0.62 * steps + 0.6) as canvas:
        (axes,) = canvas.axes
        axes.set(xlim=(0, 100), ylim=(steps + 0.45, -0.45))
        axes.set_axis_off()
        axes.annotate("", (15, steps - 0.2), (15, 0), arrowprops={"arrowstyle": "-|>", **line}, zorder=0)
        axes.text(33, 0, "Left out", va="center", weight="bold", color=GRAY)
        for at, (step, excluded, remaining) in enumerate(flow.itertuples(index=False)):
            end = {0: "In the records: ", steps: "In the cohort: "}.get(at, "")
            words = end + shown(remaining)
            axes.fill_between([1, 29], at - 0.2, at + 0.2, facecolor="#eef5fa" if end else "white", edgecolor=COLORS[0])
            axes.text(15, at, words, ha="center", va="center", weight="bold" if end else "normal", size=8.5)
            if at:
                axes.annotate("", (33, at - 0.5), (15, at - 0.5), arrowprops={"arrowstyle": "-|>", **line})
                axes.text(45, at - 0.5, shown(excluded), ha="right", va="center", weight="bold", size=9)
                axes.text(47, at - 0.5, textwrap.fill(step, 58), va="center", linespacing=1.3)
                axes.fill_between([33, 99.5], at - 0.85, at - 0.15, facecolor="#f3f5f7", edgecolor=GRAY, linewidth=0.6)
        return canvas.figure(
            "From the records to the cohort",
            caption="Each person is counted under the first reason that leaves them out. The index is the test on "
            f"which someone enters. Counts of 1 to {SMALLEST - 1} are hidden, with others that would give them away.",
            alt="A flow chart. " + " ".join(f"{label}: {count}." for label, count in _lines(flow)),
        )
