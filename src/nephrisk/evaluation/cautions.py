"""What about a cohort makes a test on it misleading."""

from collections.abc import Sequence

from nephrisk.evaluation.subgroups import People
from nephrisk.model import Model
from nephrisk.model.population import past_entry
from nephrisk.tables import Table
from nephrisk.tables.outcomes import fingerprint


def learned_from(model: Model, cohort: Table) -> bool:
    return bool(model.origin.fingerprint) and model.origin.fingerprint == fingerprint(cohort)


def cautions(cohort: Table, people: People, models: Sequence[Model] = ()) -> tuple[str, ...]:
    found = [
        f"{model.name} learned from this same cohort, so its results here flatter it, and are no fair comparison. "
        "Read the report of its training, or test it on other people."
        for model in models
        if learned_from(model, cohort)
    ]
    found += [
        f"{model.name} was trained at entry, and is tested here also on days over a year later, for which `predict` "
        "gives no risk from it. To use it then, recalibrate it on this table."
        for model in models
        if past_entry(model.population, cohort).any()
    ]
    if "kidney_failure" in people.outcomes and not (people.outcomes["kidney_failure"].status == 2).any():
        found.append(
            "No one in this cohort died before kidney failure. If deaths were coded as censoring, the observed risks "
            "are too high: give them status 2."
        )
    return tuple(found)
