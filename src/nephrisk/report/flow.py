"""A cohort's flow chart and the account of its data. Each function takes exact counts, and publishes them."""

import textwrap

import pandas as pd

from nephrisk.disclosure import COUNT, DEFAULT_RULE, Disclosure
from nephrisk.report import formats
from nephrisk.report.blocks import Figure
from nephrisk.report.html import TEMPLATES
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
    """Boxes of text need no plotting library, which takes longer to load than a small cohort takes to build."""
    flow = public_flow(exact, disclosure)
    steps = [
        (textwrap.wrap(step, 58), shown(excluded), shown(remaining))
        for step, excluded, remaining in flow.itertuples(index=False)
    ]
    return Figure(
        "From the records to the cohort",
        caption=f"Each person is counted under the first reason that leaves them out. {note}",
        alt="A flow chart. " + " ".join(f"{label}: {count}." for label, count in _lines(flow)),
        svg=TEMPLATES.get_template("flow.svg").render(steps=steps).encode(),
    )
