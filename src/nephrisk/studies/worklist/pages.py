"""What the worklist's page shows, and the summary, which holds only published aggregates."""

from typing import Any

import numpy as np
import pandas as pd

from nephrisk.clinical.actions import ACTIONS, OVERDUE_URGENT_EGFR, TRIGGER_YEARS
from nephrisk.clinical.stages import STAGES, stage
from nephrisk.clinical.thresholds import REFERRAL
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.disclosure import COUNT, PLAIN, Digits, Disclosure, Kinds
from nephrisk.evaluation.subgroups import AGE_BANDS, AGE_CUTS
from nephrisk.model.causes import ignores_death
from nephrisk.model.parts import risk_column
from nephrisk.report import Block, Column, Facts, Page, Section, Table, formats
from nephrisk.report.flow import account_table, public_account, public_flow, shown
from nephrisk.report.worklist import actions_table, worklist_summary
from nephrisk.studies.worklist.building import Worklist, ranking_risk
from nephrisk.web.worklist import Action, Chart, Field, View
from nephrisk.words import capital, heading, listed, years

_HEADERS = dict(
    zip(ACTIONS, ("Repeat test", "Prepare", "Team care", "Refer", "Test due", "Review", "None"), strict=True)
)
_COUNTS = dict.fromkeys(["people", *ACTIONS, "new", "not_scored"], COUNT)
_KINDS: dict[str, Kinds] = {
    "actions": _COUNTS,
    "groups": _COUNTS,
    "forecast": {"horizon": PLAIN, "people": COUNT, **Digits(3, "people").interval("expected")},
}
_MOST_GROUPS, _FEWEST_IN_GROUP = 60, 10


def action_rules(worklist: Worklist) -> dict[str, str]:
    """When each action is due, in words."""
    rules = {
        "repeat_test": "The risk is held back until a doubtful result is repeated; or the eGFR is over a year old, "
        f"and was under {OVERDUE_URGENT_EGFR}",
        "test_due": "The eGFR or the urine test is over a year old, or a test that the model needs is missing",
        "risk_unknown": "The model gives no risk, and no test would mend that",
        "none": "None of the others",
    }
    for name, trigger in worklist.triggers.items():
        when = [f"A {TRIGGER_YEARS[name]:g}-year risk of kidney failure of {formats.threshold(trigger.risk)} or more"]
        when += [f"an eGFR under {trigger.egfr:g}"] if trigger.egfr else []
        when += [f"an ACR of {trigger.acr_mg_g:g} mg/g or more"] if trigger.acr_mg_g else []
        rules[name] = "; or ".join(when) + (", and no referral yet" if name == "refer" else "")
    return {name: rules[name] for name in ACTIONS}


def _unbroken(words: str) -> str:
    return words.replace(" ", "\N{NO-BREAK SPACE}")


def view(worklist: Worklist) -> View:
    table, model, rules = worklist.table, worklist.model, action_rules(worklist)
    horizons = [each for each in REFERRAL if each in model.horizons] or [model.horizons[-1]]
    outcomes: list[str] = [name for name in ("kidney_failure", "death") if name in model.outcomes]
    outcomes = outcomes or list(model.outcomes)
    risks = [
        Field(risk_column(outcome, horizon), f"{heading(outcome)}, {_unbroken(years(horizon))}", "risk")
        for outcome in outcomes
        for horizon in horizons
    ]
    inputs = [
        Field(name, concept.label, {"sex": "text", "age": "whole"}.get(name, concept.kind), concept.unit)
        for name, concept in CONCEPTS.items()
        if name in table
    ]
    own = [Field(name, heading(name), "text") for name in worklist.person_columns]
    deaths = listed((f"{formats.threshold(death)} in {years(at)}" for at, (_, death) in REFERRAL.items()), "or")
    return View(
        title="Kidney worklist",
        table=table,
        model=model,
        as_of=worklist.as_of,
        simulated=worklist.simulated,
        actions={name: Action(words, rules[name]) for name, words in ACTIONS.items()},
        columns=[*own, Field("age", "Age", "whole"), Field("egfr", "eGFR", "number"), *risks],
        details=[
            *inputs,
            Field("acr_source", "Urine test behind the ACR", "text"),
            Field("referred_date", "Referred", "date"),
        ],
        filters=own,
        flags={"high_risk_of_death": ("High risk of death", f"A risk of death of at least {deaths}")},
        charts=[
            Chart("eGFR", CONCEPTS["egfr"].unit, worklist.results["egfr"], (15, 30, 45, 60)),
            Chart("ACR", "mg/g, measured or estimated", worklist.results["acr_mg_g"], (3, 30, 300), logarithmic=True),
        ],
        cautions=worklist.cautions,
    )


def summary_tables(worklist: Worklist, disclosure: Disclosure) -> dict[str, pd.DataFrame]:
    """As they are published."""
    table = worklist.table
    counts = pd.DataFrame({name: table["action"] == name for name in ACTIONS}).assign(
        people=1, new=table["new"], not_scored=table[ranking_risk(worklist.model)].isna()
    )[list(_COUNTS)]
    by_action = counts.groupby(table["action"]).sum().reindex(list(ACTIONS), fill_value=0).drop(columns=list(ACTIONS))
    by_action.loc["all"] = by_action.sum()
    groups = {name: counts.groupby(group, observed=True).sum() for name, group in _groups(worklist, disclosure).items()}
    exact = {
        "actions": by_action.rename_axis("action").reset_index(),
        "groups": pd.concat(groups, names=["by", "group"]).reset_index(),
        "forecast": worklist.forecast,
    }
    flow, account = public_flow(worklist.flow, disclosure), public_account(worklist.account, disclosure)
    return {**disclosure.tables(exact, _KINDS), "flow": flow, "account": account}


def _groups(worklist: Worklist, disclosure: Disclosure) -> dict[str, Any]:
    table = worklist.table
    egfr = table["egfr"].to_numpy()
    stages = np.where(np.isnan(egfr), len(STAGES), stage(egfr))
    groups: dict[str, Any] = {
        "Stage, by the last eGFR": pd.Categorical.from_codes(stages, pd.Index([*STAGES, "Only a bound"])),
        "Age": pd.cut(table["age"], [0, *AGE_CUTS, np.inf], right=False, labels=list(map(capital, AGE_BANDS))),
        "Sex": table["sex"].str.capitalize().fillna("Not recorded"),
    }
    for name in worklist.person_columns:
        # A value that few people share, such as a name, would identify them.
        values = table[name].fillna("Not recorded")
        sizes = values.value_counts().head(_MOST_GROUPS)
        common = sizes.index[sizes >= max(_FEWEST_IN_GROUP, disclosure.min_count)]
        groups[heading(name)] = values.where(values.isin(common), "Others")
    return groups


def summary_page(worklist: Worklist, tables: dict[str, pd.DataFrame], disclosure: Disclosure) -> Page:
    model, words = worklist.model, ACTIONS | {"all": "All current patients"}
    counts = {name: heading(name) for name in ("people", "new", "not_scored")}
    note = (
        "Each patient has the first action that applies. New patients have reached a more urgent one since the "
        "previous list, if one was given. Those not scored have no risk, and a note that says why."
    )
    summary = [
        actions_table(tables["actions"], words, action_rules(worklist), counts, note, disclosure),
        *_forecast(worklist, tables["forecast"], disclosure),
        Facts([("Model", f"{model.name} ({model.id})"), ("It is for", model.population.description)]),
    ]
    headers = {"people": counts["people"], **_HEADERS, "not_scored": counts["not_scored"]}
    groups = Table(
        "Actions by group",
        tables["groups"].assign(why=f"Fewer than {disclosure.min_count}"),
        [Column("group", "Group"), *(Column(name, header, formats.count) for name, header in headers.items())],
        group="by",
        why="why",
    )
    steps = [Column("step", "Step"), Column("excluded", "Not listed", shown), Column("remaining", "Remaining", shown)]
    return worklist_summary(
        "Kidney worklist",
        "patient",
        as_of=worklist.as_of,
        model=model,
        simulated=worklist.simulated,
        cautions=worklist.cautions,
        disclosure=disclosure,
        summary=summary,
        sections=[
            Section("Groups", [groups]),
            Section("Who is not on the list", [Table("From the records to the list", tables["flow"], steps)]),
            Section("Data quality", [account_table(worklist.account, "Only outpatient tests count.", disclosure)]),
        ],
    )


def _forecast(worklist: Worklist, forecast: pd.DataFrame, disclosure: Disclosure) -> list[Block]:
    if forecast.empty:
        return []
    unscored = int(worklist.table[ranking_risk(worklist.model)].isna().sum())
    allows = (
        "chance, and for the error of the model's own test" if forecast["with_model_error"].all() else "chance only"
    )
    note = (
        f"The 95% interval allows for {allows}. It holds only while the model does, which monitoring checks. "
        f"Failures among patients who aren't scored ({disclosure.text(unscored)}), or not yet listed, come on top."
    )
    if ignores_death(worklist.model):
        note += " This model ignores death, so the numbers may be too high."
    columns = [
        Column("horizon", "Within", years),
        Column("people", "Patients with a risk", formats.count),
        Column("expected", "Expected (95% interval)", formats.count, interval=("lower", "upper")),
    ]
    return [Table("Kidney failures to expect", forecast, columns, note=note)]
