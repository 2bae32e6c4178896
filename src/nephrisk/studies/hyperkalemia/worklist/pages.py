"""What the list's page shows, and its summary, which holds only published aggregates."""

import pandas as pd

from nephrisk.clinical import potassium
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.disclosure import COUNT, Disclosure
from nephrisk.features.claims import HIGH_POTASSIUM
from nephrisk.model.ranking import CONTRIBUTORS
from nephrisk.report import Page, Section
from nephrisk.report.flow import flow_figure, public_account, public_flow
from nephrisk.report.worklist import actions_table, worklist_summary
from nephrisk.studies.hyperkalemia.cohort.page import account_section
from nephrisk.studies.hyperkalemia.predictors import PRIOR
from nephrisk.studies.hyperkalemia.worklist.building import RISK, MemberList
from nephrisk.web.worklist import Action, Chart, Field, View
from nephrisk.words import heading

_RULES = {
    "dangerous_potassium": f"The last potassium is {potassium.DANGEROUS_POTASSIUM} mmol/L or more, and from the last "
    f"{potassium.RECENT_DAYS} days. Check with their clinician that it has been acted on",
    "recheck_potassium": f"The last potassium is {potassium.RECHECK_POTASSIUM} or more, with no lower result since",
    "high_risk": f"In this order: a risk of {potassium.VERY_HIGH_RISK:.0%} or more; hyperkalemia in the last twelve "
    "months; the rest of the model’s top tenth. It is a reason to check potassium, not to stop a RAAS inhibitor",
    "risk_unknown": "Not scored, usually for being enrolled for only part of the twelve months. Those on a RAAS "
    "inhibitor come first",
    "test_due": "On a RAAS inhibitor, with no potassium result in twelve months",
    "none": "None of the others",
}
_COUNTS = {"people": "Members", "new": "New", "on_raas_inhibitor": "On a RAAS inhibitor", "not_scored": "Not scored"}


def view(listing: MemberList) -> View:
    own = [Field(name, heading(name), "text") for name in listing.members.person_columns]
    last = Field("potassium", "Last potassium", "tenths", "mmol/L")
    raas = Field("raas_inhibitor", "RAAS inhibitor", "text")
    egfr_unit = CONCEPTS["egfr"].unit
    return View(
        title="Hyperkalemia worklist",
        table=listing.table,
        model=listing.model,
        as_of=listing.as_of,
        simulated=listing.simulated,
        actions={name: Action(words, _RULES[name]) for name, words in listing.actions.items()},
        columns=[last, Field("potassium_date", "Tested on", "date"), raas, Field(RISK, "Risk in a year", "risk")],
        details=[
            Field("age", "Age", "whole"),
            Field("sex", "Sex", "text"),
            *own,
            last,
            Field("egfr", "Last eGFR", "number", egfr_unit),
            raas,
            Field("raas_fill_date", "Last filled", "date"),
            Field(PRIOR.name, PRIOR.label, "yes_no"),
            *(
                Field(f"contributor_{at}", "Risk raised most by" if at == 1 else "Then by", "text")
                for at in range(1, CONTRIBUTORS + 1)
            ),
        ],
        filters=[Field("on_raas_inhibitor", "On a RAAS inhibitor", "text"), *own],
        flags={PRIOR.name: ("Had hyperkalemia", "In the last twelve months. The model can’t score such members")},
        charts=[
            Chart(
                "Potassium", "mmol/L", listing.results["potassium"], (4, HIGH_POTASSIUM, potassium.DANGEROUS_POTASSIUM)
            ),
            Chart("eGFR", egfr_unit, listing.results["egfr"], (15, 30, 45, 60)),
        ],
        chart_years=1,
        cautions=listing.members.cautions,
    )


def summary_tables(listing: MemberList, disclosure: Disclosure) -> dict[str, pd.DataFrame]:
    """As they are published."""
    table = listing.table
    counts = table.assign(
        people=1, on_raas_inhibitor=(table["on_raas_inhibitor"] == "yes").astype(int), not_scored=table[RISK].isna()
    )
    actions = (
        counts.groupby("action")[list(_COUNTS)].sum().reindex(pd.Index(listing.actions, name="action"), fill_value=0)
    )
    return {
        "actions": disclosure.table(actions.reset_index(), dict.fromkeys(_COUNTS, COUNT)),
        "flow": public_flow(listing.flow, disclosure),
        "account": public_account(listing.members.account, disclosure),
    }


def summary_page(listing: MemberList, tables: dict[str, pd.DataFrame], disclosure: Disclosure) -> Page:
    note = f"Each member has the first action that applies. The model’s id is {listing.model.id}."
    return worklist_summary(
        "Hyperkalemia worklist",
        "member",
        as_of=listing.as_of,
        model=listing.model,
        simulated=listing.simulated,
        cautions=listing.members.cautions,
        disclosure=disclosure,
        summary=[actions_table(tables["actions"], listing.actions, _RULES, _COUNTS, note, disclosure)],
        sections=[
            Section("Who is not on the list", [flow_figure(listing.flow, "", disclosure)]),
            account_section(listing.members, disclosure),
        ],
    )
