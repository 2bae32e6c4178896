"""From a checked cohort to a fitted Model, with the risks that its tests need."""

import datetime
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import JsonValue

from nephrisk.errors import InputError
from nephrisk.model import Origin
from nephrisk.model.parts import stamp
from nephrisk.stats.person_index import canonical_order
from nephrisk.studies.prognosis.equations import predict_by_other_equation
from nephrisk.studies.prognosis.learning import (
    Plan,
    events_per_term_of,
    history_of,
    leaderboard_of,
    learn,
    model_of,
    selection_of,
    training_data_of,
)
from nephrisk.studies.prognosis.results import Fit
from nephrisk.studies.prognosis.transport import INDEX_DATE, entry_dates, predict_later, predict_sites, site_members
from nephrisk.tables import Cohort
from nephrisk.tables.outcomes import fingerprint
from nephrisk.tables.persons import LANDMARK_COLUMNS


def in_canonical_order(cohort: Cohort, also: Sequence[str] = ()) -> Cohort:
    """People who differ in nothing that is used are interchangeable, so the file's order leaves no trace."""
    keys: list[np.ndarray] = [array for each in cohort.outcomes.values() for array in (each.time, each.status)]
    keys += cohort.values.values()
    texts = [*(cohort.table.text(name) for name in also if name in cohort.table), cohort.table.ids()]
    keys += [pd.factorize(text, sort=True)[0] for text in texts if text is not None]
    return cohort.subset(canonical_order(keys, cohort.person))


def fit(
    cohort: Cohort,
    plan: Plan,
    *,
    site: str | None = None,
    test_from: datetime.date | None = None,
    compare_equations: bool = False,
    by: Sequence[str] = (),
    place: str = "",
) -> Fit:
    if test_from or compare_equations:
        # So that a fault of the whole cohort or the library isn't put down to one of the further tests.
        training_data_of(cohort, plan)
    cohort = in_canonical_order(cohort, [*filter(None, [site]), *by, INDEX_DATE, *LANDMARK_COLUMNS])
    # The tests that were asked for may be refused, so they come before the longest work.
    members = site_members(cohort, site) if site else {}
    other = predict_by_other_equation(cohort, plan) if compare_equations else None
    later = predict_later(cohort, test_from, plan) if test_from else None
    origin = Origin(
        study="prognosis",
        source=place,
        period=_entry_period(cohort),
        **stamp(),
        simulated=cohort.simulated,
        people=cohort.people(),
        fingerprint=fingerprint(cohort.table),
        settings=_settings(cohort, plan),
    )
    with learn(cohort, plan) as winners:
        sites = predict_sites(site, members, winners) if site else None
    return Fit(
        model=model_of(cohort, winners, origin),
        cohort=cohort,
        leaderboard=leaderboard_of(winners),
        out_of_sample={
            name: risks for each in winners for name, risks in zip(each.outcomes, each.out_of_sample, strict=True)
        },
        selection=selection_of(winners),
        events_per_term=events_per_term_of(cohort, winners),
        sites=sites,
        later=later,
        history=history_of(cohort, winners),
        other_equation=other,
    )


def _settings(cohort: Cohort, plan: Plan) -> dict[str, JsonValue]:
    named = ",".join("log_acr" if name == "acr_mg_g" else name for name in cohort.values)
    return {
        "predictors": "history" if cohort.extra else named,
        "library": Path(plan.library).name,
        "splits": plan.protocol.splits,
        "no-race": not plan.protocol.race,
        "ensemble": plan.protocol.ensemble,
        "horizons": ",".join(f"{horizon:g}" for horizon in plan.horizons),
        "seed": plan.seed,
    }


def _entry_period(cohort: Cohort) -> str:
    """In whole years. Dates that can't be read cost only this description."""
    try:
        dates = entry_dates(cohort)[1] if INDEX_DATE in cohort.table else np.array([], "datetime64[D]")
    except InputError:
        return ""
    years = np.sort(dates[~np.isnat(dates)]).astype("datetime64[Y]")
    return f"entered {years[4]} to {years[-5]}" if len(years) >= 10 else ""
