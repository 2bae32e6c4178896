"""From everyone in the records to those who enter a cohort, with the number left out at each step."""

from collections.abc import Iterable, Mapping

import ibis
import numpy as np
import pandas as pd
from ibis import _

from nephrisk.records.source import Column, Source, Table

SOME_ARE_ILL = 20  # in any real cohort of this size
DECIMALS = 9  # engines add in different orders, and differ beyond this


def gather(people: Table, parts: Iterable[Table]) -> Table:
    """Everyone, with the columns of each part, which has at most one row a person."""
    keys = []
    for at, part in enumerate(parts):
        keys.append(f"key_{at}")
        people = people.left_join(part.rename({keys[-1]: "person_id"}), [("person_id", keys[-1])])
    return people.drop(*keys)


def apply_exclusions(
    source: Source, people: Table, exclusions: Mapping[str, Column], columns: Mapping[str, Column]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `id` and `columns` of those whom nothing excludes, and the flow: step, excluded and remaining.

    Each person is counted under the first exclusion that holds. Nobody else's row leaves the engine.
    """
    steps = len(exclusions)
    step = ibis.cases(*((holds, at) for at, holds in enumerate(exclusions.values())), else_=steps)
    people = source.keep(people.select(id=people.person_id.cast("string"), step=step, **columns))
    # One query, since a server that keeps nothing would work everything out again for a second.
    entered = people.filter(people.step == steps).mutate(n=ibis.literal(1).cast("int64"))
    left_out = people.filter(people.step < steps).group_by("step").agg(n=_.count())
    left_out = left_out.mutate(
        **{name: ibis.null().cast(kind) for name, kind in people.schema().items() if name != "step"}
    )
    found = source.fetch(ibis.union(entered, left_out.select(*entered.columns)))
    counts = found.groupby("step")["n"].sum().reindex(range(steps + 1), fill_value=0).to_numpy()
    excluded = np.array([0, *counts[:-1]])
    flow = {"step": ["People in the records", *exclusions], "excluded": excluded}
    return found[found["step"] == steps], pd.DataFrame(flow).assign(remaining=counts.sum() - excluded.cumsum())
