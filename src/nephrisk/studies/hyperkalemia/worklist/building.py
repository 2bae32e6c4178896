"""Current members, scored from the twelve months up to a day, and ranked by urgency."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import ClassVar

import numpy as np
import pandas as pd

from nephrisk.clinical.egfr import USUAL_EQUATION
from nephrisk.clinical.potassium import ACTIONS, DANGEROUS_POTASSIUM, RECENT_DAYS, RECHECK_POTASSIUM, VERY_HIGH_RISK
from nephrisk.cohorts.period import check_day, latest_day
from nephrisk.cohorts.rows import as_dates
from nephrisk.errors import InputError
from nephrisk.model import Model
from nephrisk.model.parts import risk_column
from nephrisk.model.prediction import joined_notes
from nephrisk.progress import Progress
from nephrisk.records.history import as_date, as_day
from nephrisk.records.persons import own_columns
from nephrisk.records.reading import Records
from nephrisk.reported import Reported
from nephrisk.studies.hyperkalemia.cohort import Members, Study, build_members
from nephrisk.studies.hyperkalemia.cohort.building import USUAL_PERSON_COLUMNS
from nephrisk.studies.hyperkalemia.cohort.coverage import enrolled_on, lab_feed, last_day
from nephrisk.studies.hyperkalemia.cohort.products import Product
from nephrisk.studies.hyperkalemia.cohort.table import RESERVED
from nephrisk.studies.hyperkalemia.predictors import OUTCOME, PART_YEAR, PRIOR
from nephrisk.studies.hyperkalemia.worklist.latest import COLUMNS, Latest
from nephrisk.web.worklist import Results, ranked
from nephrisk.words import listed, rough_share

log = logging.getLogger(__name__)

RISK = risk_column(OUTCOME, 1)
_LISTED = ("rank", "action", "new", "previous_action", "note", "tenth", RISK, *COLUMNS)


@dataclass(frozen=True, repr=False)
class MemberList(Reported):
    """What `worklist` returns for a hyperkalemia model. Its counts are exact.

    Attributes:
        table: A row for each current member, most urgent first, with `id`, `rank`, `action`, the risk, the last
            potassium, the inputs and a `note`.
        flow: The members `excluded` and `remaining` at each `step`.
        actions: The wording of each `action`, most urgent first.
    """

    table: pd.DataFrame
    members: Members
    model: Model
    as_of: date
    results: dict[str, Results]  # those that the page draws

    actions: ClassVar[dict[str, str]] = ACTIONS

    @property
    def flow(self) -> pd.DataFrame:
        return self.members.flow

    @property
    def simulated(self) -> bool:
        return self.members.simulated


def build_list(
    opened: Records,
    model: Model,
    as_of: date | None,
    person_columns: list[str] | None,
    progress: Progress,
    *,
    max_gap: int,
    products: Mapping[str, Product] | None,
    raas_only: bool,
) -> MemberList:
    """The Model gives the equation, its own person columns, and `max_gap` where that is 0."""
    trained_gap = model.origin.settings.get("max-gap")
    if person_columns is None:
        person_columns = list(opened.source.columns(opened.layout.names["persons"], ["clinic", *USUAL_PERSON_COLUMNS]))
    needed = [each.name for each in model.inputs if each.name not in RESERVED]
    columns = own_columns([*person_columns, *needed], _LISTED)
    day, cautions = _day(Records(opened.source, columns), as_of)
    study = Study(
        day.year,
        features_only=True,
        as_of=day,
        products=products,
        max_gap=max_gap or (trained_gap if isinstance(trained_gap, int) else 0),
        person_columns=columns,
        equation=model.population.egfr_equation or USUAL_EQUATION,
    )
    latest = Latest(as_day(day), study.equation)
    members = build_members(opened, study, progress, latest.read)
    table, flow = members.table.merge(latest.table(), on="id"), members.flow
    if len(table) and (blank := [each.name for each in model.inputs if table[each.name].isna().all()]):
        raise InputError(
            f"{model.name} needs {listed(blank)}, which these records lack in {study.baseline}. Add their table "
            "(dispensings or visits), or train a model on records without it."
        )
    if raas_only:
        if members.table["raas_dose"].isna().any():
            raise InputError(f"--raas-only needs dispensings, and the records have none in {study.baseline}.")
        table = table[table["on_raas_inhibitor"] == "yes"].reset_index(drop=True)
        step = {"step": "Not on a RAAS inhibitor", "excluded": len(members.table) - len(table), "remaining": len(table)}
        flow = pd.concat([flow, pd.DataFrame([step])], ignore_index=True)
    if table.empty:
        raise InputError(
            f"There is nobody to list on {day}. The last were left out for this: "
            f"{flow['step'][flow['remaining'] == 0].iloc[0]}. Check the records and --as-of."
        )
    for caution in cautions:
        log.warning(caution)
    members = replace(members, flow=flow, cautions=(*cautions, *members.cautions))
    return MemberList(_ranked(table, model, members, as_day(day)), members, model, day, latest.results())


def _day(records: Records, as_of: date | None) -> tuple[date, list[str]]:
    """By default, the day of the last lab result, or of the last enrollment if that ends sooner."""
    feed, enrollment = lab_feed(records), records.enrollment()
    if not feed or enrollment is None:
        raise InputError("The list needs the tables enrollment and labs, with potassium results. Add them.")
    last = latest_day(feed)
    if as_of:
        check_day(feed, as_of)
    day = as_day(as_of) if as_of else last_day(records, feed)
    cautions = []
    if day < last:
        cautions.append(
            f"The records go on to {as_date(last)}. Results, deaths and departures after {as_date(day)} are not "
            "allowed for, so check before you contact anyone."
            if as_of
            else f"Enrollment ends on {as_date(day)}, so the lab results from then to {as_date(last)} are not used. "
            "Leave end_date blank for current members."
        )
    now, before = enrolled_on(records, enrollment, [day, day - 31])
    if 0 < now < 0.8 * before:
        share = rough_share(before - now, before)
        cautions.append(
            f"Enrollment fell by {share} in the month to {as_date(day)}. If its feed is late, current members are "
            "missing from this list."
        )
    return as_date(day), cautions


def _ranked(table: pd.DataFrame, model: Model, members: Members, day: int) -> pd.DataFrame:
    prediction = model.score(table.drop(columns=list(COLUMNS)))
    scores = prediction.frame().drop(columns=["id", "note"])
    risk, potassium = scores[RISK].to_numpy(), table["potassium"].to_numpy(float)
    had, user = table[PRIOR.name] == 1, table["on_raas_inhibitor"] == "yes"
    due = [
        (potassium >= DANGEROUS_POTASSIUM) & (day - table["potassium_date"] <= RECENT_DAYS),
        potassium >= RECHECK_POTASSIUM,
        had | (risk >= VERY_HIGH_RISK) | (scores["tenth"].fillna(0) == 10),
        np.isnan(risk),
        user & np.isnan(potassium),
    ]
    action = np.select([np.asarray(each, bool) for each in due], range(len(due)), len(due))
    by_result = action <= list(ACTIONS).index("recheck_potassium")
    first = np.where(by_result, potassium, np.nan_to_num(risk.round(12), nan=VERY_HIGH_RISK - 1e-9))

    names = dict.fromkeys([PRIOR.name, PART_YEAR.name, *(each.name for each in model.inputs)])
    inputs = [name for name in names if name not in ("age", "sex", *members.person_columns)]
    columns = [table[["id", *members.person_columns]], scores, table[[*COLUMNS, "sex", *inputs]]]
    listing = pd.concat(columns, axis=1).assign(
        action=action, note=joined_notes([*prediction.refusals, *prediction.own_cautions], len(table))
    )
    listing = listing.rename(columns={"age_today": "age"})
    listing = listing.astype(dict.fromkeys(listing.select_dtypes(exclude="number"), "string"))
    listing = listing.assign(**{name: as_dates(listing[name]) for name in COLUMNS if name.endswith("_date")})
    return ranked(listing, list(ACTIONS), -first, ~user, -np.nan_to_num(potassium), -table["potassium_date"])
