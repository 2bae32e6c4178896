"""A worklist from records."""

import logging
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.clinical.actions import ACTIONS, TRIGGER_YEARS, Trigger
from nephrisk.clinical.criteria import CONDITIONS
from nephrisk.cohorts.period import settle_departures
from nephrisk.cohorts.reading import KidneyRecords
from nephrisk.cohorts.rows import as_dates
from nephrisk.errors import InputError
from nephrisk.features.predictors import PREDICTORS
from nephrisk.features.results import as_acr, daily_egfr, daily_urine
from nephrisk.model import Model
from nephrisk.model.from_history import scope_of, unreadable_inputs
from nephrisk.model.parts import risk_column
from nephrisk.progress import Progress
from nephrisk.records.flow import DECIMALS, Entrants, collect
from nephrisk.records.history import History, PersonDays, as_day
from nephrisk.records.persons import own_columns
from nephrisk.records.reading import Records
from nephrisk.reported import Reported
from nephrisk.studies.worklist.day import feed_cautions, input_cautions, worklist_day
from nephrisk.studies.worklist.forecast import forecast
from nephrisk.studies.worklist.patients import UNDATED, current_patients
from nephrisk.web.worklist import Results, ranked
from nephrisk.words import listed, years

log = logging.getLogger(__name__)

USUAL_PERSON_COLUMNS = ("clinic",)
_RESERVED = (*PREDICTORS, "id", "rank", "action", "new", "previous_action", "note", "acr_source", "high_risk_of_death")


@dataclass(frozen=True)
class Worklist(Reported):
    """What `worklist` returns. Its counts are exact.

    Attributes:
        table: A row for each current patient, most urgent first, with `id`, `rank`, `action`, the risks, each input
            with its date, and a `note`. A missing risk is not a low one: the note says why there is none.
        flow: The people `excluded` and `remaining` at each `step`.
        account: Data quality, as from `cohort`.
        actions: The wording of each `action`, most urgent first.
        cautions: Warnings about the list, as sentences.
    """

    table: pd.DataFrame
    flow: pd.DataFrame
    account: pd.DataFrame
    model: Model
    as_of: date
    person_columns: tuple[str, ...]
    triggers: dict[str, Trigger]
    results: dict[str, Results]  # the eGFRs and ACRs that the page draws
    simulated: bool
    cautions: tuple[str, ...]

    actions: ClassVar[dict[str, str]] = ACTIONS

    @property
    def forecast(self) -> pd.DataFrame:
        """The kidney failures `expected` by each `horizon`, which is the sum of the risks, with a 95% interval."""
        return forecast(self.table, self.model)


def check_model(model: Model) -> None:
    if unreadable := unreadable_inputs(model):
        raise InputError(
            f"{model.name} needs {listed(unreadable)}, which nephrisk can't work out from records. Use a model whose "
            f"inputs are among {', '.join(PREDICTORS)}; or make a table of your own, for `nephrisk predict`."
        )


def build_worklist(
    opened: Records, model: Model, as_of: date | None, person_columns: list[str] | None, progress: Progress
) -> Worklist:
    if person_columns is None:
        person_columns = list(opened.source.columns(opened.layout.names["persons"], USUAL_PERSON_COLUMNS))
    kidney = KidneyRecords(opened, own_columns(person_columns, _RESERVED), progress)
    day, triggers = worklist_day(kidney, as_of), opened.source.site_map.actions
    settle_departures(kidney, day)
    cautions = [*input_cautions(kidney, model), *feed_cautions(kidney, day), *_horizon_cautions(model)]
    batches: list[Entrants] = []
    results: dict[str, list[Results]] = {"egfr": [], "acr_mg_g": []}
    for history in kidney.histories():
        batch, at = current_patients(history, as_day(day), model, kidney.person_columns, triggers)
        batches.append(batch)
        for name, found in _results(history, at, model).items():
            results[name].append(found)
    table, flow = collect(batches)
    table = _ranked(table, model, kidney)
    cautions += [*kidney.cautions(), *_list_cautions(table, flow)]
    for caution in cautions:
        log.warning(caution)
    return Worklist(
        table,
        flow,
        kidney.records.account.frame(),
        model,
        day,
        kidney.person_columns,
        triggers,
        {name: Results.joined(parts) for name, parts in results.items()},
        kidney.persons.simulated,
        tuple(cautions),
    )


def _results(history: History, at: PersonDays, model: Model) -> dict[str, Results]:
    blood, urine = daily_egfr(history, scope_of(model).equation), daily_urine(history)
    values: list[Floats] = [blood.value, as_acr(urine.test, urine.value)]
    return {
        name: Results.of(history, at, daily, value, ~daily.outpatient)
        for name, daily, value in zip(("egfr", "acr_mg_g"), (blood, urine), values, strict=True)
    }


def _horizon_cautions(model: Model) -> list[str]:
    if "kidney_failure" not in model.outcomes:
        return ["The model gives no risk of kidney failure, so the actions rest on the test results alone."]
    lacking = sorted(set(TRIGGER_YEARS.values()) - set(model.horizons))
    caution = (
        f"The model gives no risk at {years(*lacking)}, by which actions are judged. Its last risk before then stands "
        "in, so some patients need a more urgent action than the one shown."
    )
    return [caution] if lacking else []


def _list_cautions(table: pd.DataFrame, flow: pd.DataFrame) -> list[str]:
    cautions = {
        "Some people can't be listed, however ill they are, since their birth date or dates of follow-up can't be "
        "used. The summary counts them. Fix their rows in the table persons.": (
            flow.set_index("step")["excluded"][UNDATED] > 0
        ),
        "Nobody is a current patient on this day. The summary shows why.": table.empty,
    }
    return [caution for caution, holds in cautions.items() if holds]


def ranking_risk(model: Model) -> str:
    """The column that orders patients within an action: kidney failure at 2 years, or the nearest thing to it."""
    outcome = "kidney_failure" if "kidney_failure" in model.outcomes else next(iter(model.outcomes))
    return risk_column(outcome, min(model.horizons, key=lambda horizon: abs(horizon - 2)))


def _ranked(table: pd.DataFrame, model: Model, kidney: KidneyRecords) -> pd.DataFrame:
    """Within an action, those without a risk come first, since they must not look safe; of them, the lowest eGFR."""
    measured = [name for name in PREDICTORS if name in table and name not in ("age", "sex")]
    table = table.round(dict.fromkeys(measured, DECIMALS)).assign(
        **{name: as_dates(table[name]) for name in table.columns if name.endswith("_date")},
        **{name: table[name].astype(int) for name in (*CONDITIONS, "admissions") if name in table},
        **{name: table[name].astype("string") for name in (*kidney.person_columns, "acr_source", "sex")},
    )
    risk = np.nan_to_num(table[ranking_risk(model)].round(12), nan=np.inf)
    return ranked(table, list(ACTIONS), -risk, table["egfr"].fillna(0))
