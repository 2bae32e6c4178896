"""An outcome-blind synthetic copy: new people with a cohort's joint distribution of predictors, and random outcomes.

Columns are drawn in turn, each from a tree grown on the columns before it.
Trees see only the ranks of numbers; values come from a histogram of groups of people, so none is anyone's own.
"""

import logging
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from sklearn.tree import DecisionTreeRegressor

from nephrisk.arrays import Floats, Ints
from nephrisk.errors import InputError
from nephrisk.simulate.cohort import STUDY_END_DAY, draw_stay
from nephrisk.simulate.hazards import Hazards, outcome_columns
from nephrisk.tables import Cohort

log = logging.getLogger(__name__)

FEWEST_PEOPLE = 100
SMALLEST_GROUP = 10
MOST_GROUPS = 200
SMALLEST_LEAF = 25
MOST_NUMBERS_AS_LEVELS = 15
MOST_SHARE_RARE = 0.1
BLUR = 0.1  # noise on a rank, in standard deviations of its normal score
KIDNEY_FAILURE_RATE, DEATH_RATE = 0.015, 0.085


def draw_copy(real: Cohort, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """A cohort table of `n` people."""
    predictors = _draw_predictors(pd.DataFrame(real.values), {v.name for v in real.variables if v.levels}, n, rng)
    for variable in real.variables:
        if variable.levels:
            predictors[variable.name] = np.array(variable.levels)[predictors[variable.name].astype(np.int64)]
        elif variable.kind == "yes_no":
            predictors[variable.name] = predictors[variable.name].astype(np.int64)
    hazards = Hazards(np.full(n, KIDNEY_FAILURE_RATE), np.full(n, DEATH_RATE))
    index_day, leaving_day = draw_stay(n, rng)
    return pd.DataFrame(
        {
            "id": "synthetic-" + pd.RangeIndex(1, n + 1).astype(str),
            **{name: predictors[name] for name in real.values},
            **outcome_columns(*hazards.draw_days(rng), np.minimum(leaving_day, STUDY_END_DAY) - index_day),
            **({"egfr_equation": real.egfr_equation} if real.egfr_equation else {}),
            "simulated": 1,
        }
    )


def _draw_predictors(real: pd.DataFrame, coded: set[str], n: int, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    _check_enough(real)
    categories = [name for name in real.columns if name in coded or real[name].nunique() <= MOST_NUMBERS_AS_LEVELS]
    numbers = [name for name in real.columns if name not in categories]
    real = _without_rare_levels(real, categories)
    _check_enough(real)
    # Sorted, so that the order of the rows, which may follow the outcome, plays no part.
    real = real.sort_values(list(real.columns))

    scores, drawn = np.zeros((len(real), 1)), np.zeros((n, 1))
    columns = {}
    for name in [*categories, *numbers]:
        values = real[name].to_numpy()
        tree = DecisionTreeRegressor(min_samples_leaf=SMALLEST_LEAF, random_state=rng.integers(2**31))
        if name in categories:
            score = values
            tree.fit(scores, values[:, None] == np.unique(values))
            new = columns[name] = values[_donors(tree, scores, drawn, rng)]
        else:
            score = _normal_scores(values, rng)
            # The second target lets the tree follow changes of spread as well as of level.
            donors = _donors(tree.fit(scores, np.c_[score, score**2 / 2]), scores, drawn, rng)
            new = np.sqrt(1 - BLUR**2) * score[donors] + BLUR * rng.standard_normal(n)
            columns[name] = _quantiles(values, ndtr(new))
        scores, drawn = np.c_[scores, score], np.c_[drawn, new]
    return columns


def _check_enough(real: pd.DataFrame) -> None:
    if len(real) < FEWEST_PEOPLE:
        raise InputError(
            f"A synthetic copy needs at least {FEWEST_PEOPLE} people with every predictor, or it would be too like "
            "them. Use a larger cohort, or `nephrisk simulate cohort`."
        )


def _without_rare_levels(real: pd.DataFrame, categories: list[str]) -> pd.DataFrame:
    """Leave out people whose level of a category would single them out."""
    for name in categories:
        rare = real.groupby(name, observed=True)[name].transform("size") < SMALLEST_GROUP
        if rare.mean() > MOST_SHARE_RARE:
            raise InputError(
                f"Too many values of {name!r} belong to fewer than {SMALLEST_GROUP} people, whom a copy could "
                "identify. Merge its rare values, or leave it out of --predictors."
            )
        if rare.any():
            log.info("Values of %r that fewer than %d people share are left out of the copy.", name, SMALLEST_GROUP)
            # Levels of other columns may have become rare.
            return _without_rare_levels(real[~rare], categories)
    return real


def _normal_scores(values: Floats, rng: np.random.Generator) -> Floats:
    scores = np.empty(len(values))
    scores[np.lexsort((rng.random(len(values)), values))] = ndtri((np.arange(len(values)) + 0.5) / len(values))
    return scores


def _donors(tree: DecisionTreeRegressor, real: Floats, drawn: Floats, rng: np.random.Generator) -> Ints:
    """For each drawn person, a real one from the same leaf."""
    leaves, wanted = tree.apply(real), tree.apply(drawn)
    order = np.argsort(leaves, kind="stable")
    first, end = (np.searchsorted(leaves[order], wanted, side) for side in ("left", "right"))
    return np.asarray(order[rng.integers(first, end)])


def _quantiles(values: Floats, shares: Floats) -> Floats:
    """Read off a histogram that knows only the means of groups, and nothing of the most extreme values."""
    inner = np.sort(values)[SMALLEST_GROUP:-SMALLEST_GROUP]
    groups = np.array_split(inner, min(len(inner) // SMALLEST_GROUP, MOST_GROUPS))
    # Averaged as offsets, so that groups within one tie have exactly the same mean.
    means, bar = np.unique([group[0] + np.mean(group - group[0]) for group in groups], return_inverse=True)
    below = np.r_[0, np.cumsum(np.bincount(bar, [len(group) for group in groups]))] / len(inner)
    return np.interp(shares, below, np.r_[means[0], (means[1:] + means[:-1]) / 2, means[-1]])
