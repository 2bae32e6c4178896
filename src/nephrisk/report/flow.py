"""A cohort's flow chart and the account of its data. Each function takes exact counts, and publishes them."""

import textwrap

import pandas as pd

from nephrisk.disclosure import COUNT, DEFAULT_RULE, Disclosure
from nephrisk.report import formats
from nephrisk.report.blocks import Figure
from nephrisk.report.drawing import COLORS, GRAY, drawing
from nephrisk.report.table import Column, Table

HIDDEN = "hidden"


def public_flow(flow: pd.DataFrame, disclosure: Disclosure = DEFAULT_RULE) -> pd.DataFrame:
    return _published(flow, ["excluded", "remaining"], disclosure)


def public_account(account: pd.DataFrame, disclosure: Disclosure = DEFAULT_RULE) -> pd.DataFrame:
    return _published(account, ["rows"], disclosure)


def _published(exact: pd.DataFrame, counts: list[str], disclosure: Disclosure) -> pd.DataFrame:
    """With the counts as text, since these tables have no column for a note."""
    table = disclosure.table(exact, dict.fromkeys(counts, COUNT))
    return table.assign(**{name: table[name].astype("Int64").astype("string").fillna(HIDDEN) for name in counts})


def shown(count: str) -> str:
    return count if count == HIDDEN else formats.count(int(count))


def _lines(flow: pd.DataFrame) -> list[tuple[str, str]]:
    """The first number, those left out, and the last, each with its label."""
    labels = [*flow["step"], "In the cohort"]
    counts = [flow["remaining"].iloc[0], *flow["excluded"].iloc[1:], flow["remaining"].iloc[-1]]
    return list(zip(labels, map(shown, counts), strict=True))


def flow_lines(exact: pd.DataFrame, disclosure: Disclosure) -> str:
    first, *left_out, last = _lines(public_flow(exact, disclosure))
    lines = [first, *((f"  left out: {label}", count) for label, count in left_out), last]
    return "\n".join([*(f"{count:>11}  {label}" for label, count in lines), str(disclosure)])


def account_table(exact: pd.DataFrame, note: str, disclosure: Disclosure) -> Table:
    account = public_account(exact, disclosure)
    account["heading"] = account["table"].where(account["item"] == "all", account["table"] + ": " + account["item"])
    columns = [Column("use", "Use"), Column("reason", "Reason"), Column("rows", "Rows", shown)]
    note = f"Rows are left out by a rule, and unusable by a fault in the data. {note}"
    return Table("What became of each row", account, columns, note=note, group="heading")


def flow_figure(exact: pd.DataFrame, note: str, disclosure: Disclosure) -> Figure:
    flow = public_flow(exact, disclosure)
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
            caption=f"Each person is counted under the first reason that leaves them out. {note}",
            alt="A flow chart. " + " ".join(f"{label}: {count}." for label, count in _lines(flow)),
        )
