"""A Model with only some of its horizons and outcomes. The risks that it keeps don't change."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nephrisk.errors import InputError
from nephrisk.model.model import Model
from nephrisk.model.parts import Outcome, Part, Recalibration, outcome_label
from nephrisk.stats.forms import CoxForm, ForestForm, Form, LinearForm, MixForm
from nephrisk.words import years


def with_outcomes(model: Model, names: Sequence[str]) -> Model:
    if not names or (set(names) - model.outcomes.keys()):
        raise InputError(f"Choose among the outcomes of {model.name}: --outcomes {','.join(model.outcomes)}.")
    parts = []
    for part in model.parts:
        kept = tuple(name for name in part.outcomes if name in names)
        if kept != part.outcomes[: len(kept)]:
            raise InputError(
                f"The risk of {outcome_label(kept[0])} can't be had without that of {outcome_label(part.outcomes[0])}, "
                "which competes with it. Name both in --outcomes."
            )
        if kept:
            parts.append(part.replace(outcomes=kept))
    return model.replace(
        parts=tuple(parts),
        outcomes={name: each for name, each in model.outcomes.items() if name in names},
        failures=tuple(each for each in model.failures if each.outcome in names or each.outcome not in model.outcomes),
    )


def positions_of(model: Model, horizons: Sequence[float]) -> list[int]:
    if lacking := [horizon for horizon in horizons if horizon not in model.horizons]:
        choices = ",".join(f"{horizon:g}" for horizon in model.horizons)
        raise InputError(f"{model.name} gives no risks at {years(*lacking)}. Choose among --horizons {choices}.")
    return [model.horizons.index(horizon) for horizon in horizons]


def bare(model: Model, horizons: Sequence[float]) -> Model:
    """At these horizons, with the forms' own risks. Its variances are still of the risks that it had."""
    at = positions_of(model, horizons)
    parts = tuple(Part(outcomes=each.outcomes, form=_form(each.form, at), learner=each.learner) for each in model.parts)
    outcomes = {name: Outcome() for name in model.outcomes}
    for name, each in model.outcomes.items():
        if each.variance:
            arrays: dict[str, Any] = {key: own[at] for key, own in each.variance if isinstance(own, np.ndarray)}
            outcomes[name] = Outcome(variance=each.variance.replace(**arrays))
    return model.replace(horizons=tuple(horizons), parts=parts, outcomes=outcomes)


def slope_of(model: Model, outcome: str) -> float:
    """That which an earlier recalibration gave an outcome, or 1."""
    part = next(each for each in model.parts if outcome in each.outcomes)
    of_hazards: Sequence[Recalibration] = part.hazards[part.outcomes.index(outcome) :]
    change = model.outcomes[outcome].recalibration or next(iter(of_hazards), None)
    return change.slope if change else 1.0


def _form(form: Form, at: list[int]) -> Form:
    match form:
        case CoxForm():
            steps = tuple(form.horizon_steps[each] for each in at)
            periods = tuple(each for each in form.later_periods if each.start < steps[-1])
            return form.replace(horizon_steps=steps, hazards=form.hazards[:, :, : steps[-1]], later_periods=periods)
        case ForestForm():
            return form.replace(leaves=form.leaves[:, :, at])
        case LinearForm():
            return form.replace(intercepts=tuple(form.intercepts[each] for each in at))
        case MixForm():
            return form.replace(members=tuple(_form(member, at) for member in form.members))
