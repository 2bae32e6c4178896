"""What a Model says of the events that compete with its outcomes."""

from collections.abc import Mapping, Sequence

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.model.content import ModelContent
from nephrisk.model.kfre import OVERSTATES
from nephrisk.stats.hazards import LEAST_FREE
from nephrisk.stats.terms import Columns


def ignores_death(model: ModelContent) -> bool:
    """Whether its risks are those of people who can't die first, as a published KFRE's are."""
    return OVERSTATES in model.population.description


def form_risks(model: ModelContent, values: Columns) -> list[Floats]:
    """Each part's risks by cause, horizon and row, before any recalibration, from the inputs of people who have one."""
    columns = model.columns(values)
    return [part.form.risks(columns) for part in model.parts]


def cause_risks(model: ModelContent, forms: Sequence[Floats]) -> dict[str, Floats]:
    """Each outcome's risks by cause, horizon and row: its own, and then the competing event's if the Model has them.

    A form's further cause is no outcome, so it no longer fits once the outcomes' risks have been rescaled without it.
    """
    found: dict[str, Floats] = {}
    for part, raw in zip(model.parts, forms, strict=True):
        is_rescaled = any(model.outcomes[name].recalibration for name in part.outcomes)
        risks = model.recalibrated(part, raw) if is_rescaled else part.with_new_hazards(raw)
        found |= {name: np.roll(risks, -cause, axis=0) for cause, name in enumerate(part.outcomes)}
    return {name: found[name] for name in model.outcomes}


def shares_at_risk(causes: Mapping[str, Floats]) -> dict[str, Floats]:
    """By horizon and row: of those who have not had an outcome, the share who have had no competing event either.

    An outcome of which `cause_risks` can't say is left out.
    """
    shares = {}
    for name, risks in causes.items():
        spared = np.maximum(1 - risks[0], LEAST_FREE)
        if len(risks) > 1 or name == "death":
            shares[name] = np.clip((1 - risks.sum(axis=0)) / spared, LEAST_FREE, 1)
        elif "death" in causes:
            # As if the outcome didn't hasten death. Two separate fits can contradict that, hence the lower limit.
            alive = np.maximum(1 - causes["death"][0], LEAST_FREE)
            meanwhile = alive - np.diff(alive, axis=0, prepend=1) / 2
            net = (np.diff(risks[0], axis=0, prepend=0) / meanwhile).cumsum(axis=0)
            shares[name] = alive * np.clip((1 - net) / spared, 0.5, 1)
    return shares
