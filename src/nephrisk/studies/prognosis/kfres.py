"""The KFREs' risks for a cohort, and the people on whom a trained Model can be compared with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools
from nephrisk.disclosure import Disclosure
from nephrisk.errors import InputError
from nephrisk.evaluation.fitting import FEWEST_EVENTS
from nephrisk.evaluation.recalibration import cross_validated
from nephrisk.evaluation.rows import Predictions
from nephrisk.evaluation.sample import by_target
from nephrisk.evaluation.subgroups import People
from nephrisk.model import load_model
from nephrisk.model.narrowing import bare
from nephrisk.progress import silent
from nephrisk.stats.scoring import Timeline
from nephrisk.tables import Table

KFRES = ("kfre-original", "kfre-non-north-american", "kfre-uk")
LOCAL_KFRE = "kfre-recalibrated"
KFRE8S = ("kfre8-original", "kfre8-non-north-american")


class KfreRisks(NamedTuple):
    risks: Predictions  # NaN for those who get none; empty if no one gets any
    note: str  # why there is no comparison, or whom it leaves out; empty if it is of everyone


def kfre_risks(
    names: Sequence[str], table: Table, people: People, horizons: Sequence[float], disclosure: Disclosure
) -> KfreRisks:
    """At those of `horizons` that they have. All of `names` must take the same inputs."""
    risks: Predictions = {}
    for name in names:
        try:
            prediction = load_model(name).score(table)
        except InputError:
            return KfreRisks({}, "There is no comparison with the KFRE, which needs age, sex, eGFR and albuminuria.")
        found = by_target(prediction.risks, prediction.model.horizons)
        risks[name] = {target: each for target, each in found.items() if target.horizon in horizons}
        if not risks[name]:
            return KfreRisks({}, "There is no comparison with the KFRE, which gives risks only at 2 and 5 years.")
    reasons = "; ".join(note.reason.replace("the model", "it") for note in prediction.refusals)
    if not prediction.scored.any():
        return KfreRisks({}, f"There is no comparison with the KFRE, which gives no one here a risk ({reasons}).")
    return KfreRisks(risks, _reach(people, prediction.scored, reasons, disclosure) if reasons else "")


def local_kfre(people: People, published: Predictions) -> Predictions:
    """The four-variable KFRE as `recalibrate` would fit it to these people, cross-validated. Empty if it can't be."""
    model, risks = load_model(KFRES[0]), published[KFRES[0]]
    horizons = tuple(target.horizon for target in risks)
    last = Timeline(people.outcomes["kidney_failure"]).at(horizons[-1])
    if not last.reached or min(last.events, last.non_events) < FEWEST_EVENTS:
        return {}
    held_out = cross_validated(
        bare(model, horizons), people, {"kidney_failure": np.array(list(risks.values()))}, silent
    )
    return {LOCAL_KFRE: by_target(held_out, horizons)}


def _reach(people: People, scored: Bools, reasons: str, disclosure: Disclosure) -> str:
    never = people.count() - people.count(scored)
    sometimes = people.count(~scored) - never
    more = [f"{disclosure.text(never)} more people"] if never else []
    if sometimes:
        more.append(f"{disclosure.text(sometimes)} {'others' if never else 'people'} at more of their landmarks")
    return f"This model scores {', and '.join(more)}. The KFRE can’t ({reasons}), so the comparison leaves those out."
