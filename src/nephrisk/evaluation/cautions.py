"""What about a cohort makes a test on it misleading."""

from collections.abc import Sequence

from nephrisk.evaluation.subgroups import People
from nephrisk.model import Model
from nephrisk.model.population import past_entry
from nephrisk.tables import Table


def cautions(
    cohort: Table, people: People, models: Sequence[Model] = (), flattered: Sequence[str] = ()
) -> tuple[str, ...]:
    """`flattered` names the models that are tested on follow-up from which they learned."""
    found = [
        f"{name} learned from this same cohort, so its results here flatter it, and are no fair comparison. "
        "Read the report of its training, or test it on other people."
        for name in flattered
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
