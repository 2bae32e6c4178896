"""The baseline table, with a column for each group."""

from typing import Any

import pandas as pd

from nephrisk.report import formats
from nephrisk.report.table import Column, Table, missing


def baseline_table(baseline: pd.DataFrame, title: str, note: str = "") -> Table:
    """`baseline` is from `characteristics`. `note` says who the groups are, if their names don't."""
    groups = list(baseline["group"].unique())
    # A level may be in only some of the groups, and two characteristics may have one label.
    keys = baseline[["characteristic", "level"]].assign(
        copy=baseline.groupby(["characteristic", "level", "group"]).cumcount()
    )
    lines: dict[tuple[object, ...], dict[Any, Any]] = {}
    for key, row in zip(keys.itertuples(index=False), baseline.to_dict("records"), strict=True):
        line = lines.setdefault(key, row | {f"group{at}": None for at in range(len(groups))})
        line |= {f"group{groups.index(row['group'])}": _value(row), "note": line["note"] or row["note"]}
    order = list(baseline["characteristic"].unique())
    frame = pd.DataFrame(sorted(lines.values(), key=lambda line: order.index(line["characteristic"])))
    repeated = frame["characteristic"] == frame["characteristic"].shift()
    frame["p_value"] = ["" if missing(each) else formats.p_value(each) for each in frame["p_value"]]
    frame.loc[repeated, ["characteristic", "test", "p_value"]] = ""
    columns = [Column("characteristic", "Characteristic"), Column("level", "")]
    if len(groups) == 1:
        return Table(title, frame, [*columns, Column("group0", "People (%), or median (quartiles)", str)], why="note")
    columns += [Column(f"group{at}", name, str) for at, name in enumerate(groups)]
    legend = "People (%), or median (quartiles)."
    if baseline["test"].any() or baseline["mean"].notna().any():
        columns += [Column("p_value", "P", str), Column("test", "Test")]
        legend = "People (%), mean ± standard deviation, or median (quartiles)."
    return Table(title, frame, columns, note=f"{legend} {note}".strip(), why="note")


def _value(row: dict[Any, Any]) -> str | None:
    if not missing(row["mean"]):
        return f"{formats.measurement(row['mean'])} ± {formats.measurement(row['sd'])}"
    if not missing(row["median"]):
        median, q1, q3 = (formats.measurement(row[name]) for name in ("median", "q1", "q3"))
        return f"{median} ({q1} to {q3})"
    if missing(row["people"]):
        return None
    return formats.count(row["people"]) + ("" if missing(row["percent"]) else f" ({row['percent']:.1f}%)")
