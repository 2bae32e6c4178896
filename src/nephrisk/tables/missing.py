"""Which predictors a Model can learn to do without."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from nephrisk.arrays import Bools, Ints
from nephrisk.stats.follow_up import count_people

NEVER_OPTIONAL = ("age", "sex", "egfr")
FEWEST_PEOPLE = 50
FEWEST_EVENTS = 10


def enough_to_learn_from(rows: Bools, events: Sequence[Bools], person: Ints | None) -> bool:
    """`events` marks, for each outcome, the rows that end in it."""
    people, *cases = (count_people(rows & each, person) for each in (rows, *events))
    return people >= FEWEST_PEOPLE and all(count >= FEWEST_EVENTS for count in cases)


def complete_rows(missing: Mapping[str, Bools], optional: Collection[str]) -> Bools:
    """Those that lack nothing but what is optional."""
    return np.asarray(~np.any([rows & (name not in optional) for name, rows in missing.items()], axis=0))


def optional_predictors(
    predictors: Collection[str], missing: Mapping[str, Bools], events: Sequence[Bools], person: Ints | None
) -> list[str]:
    """Those that enough people lack, and enough have, once the rows that lack any other column are left out."""
    optional = [name for name in predictors if name not in NEVER_OPTIONAL and missing[name].any()]
    while optional:
        kept = complete_rows(missing, optional)
        learnable = [
            name
            for name in optional
            if enough_to_learn_from(kept & missing[name], events, person)
            and count_people(kept & ~missing[name], person) >= FEWEST_PEOPLE
        ]
        if learnable == optional:
            break
        optional = learnable
    return optional
