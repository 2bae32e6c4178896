"""Who is in the cohort, on screen and as a page."""

from nephrisk.disclosure import DEFAULT_RULE, Disclosure
from nephrisk.report import Block, Callout, Facts, Page, Section, render
from nephrisk.report.flow import account_table, flow_figure, flow_lines
from nephrisk.studies.prognosis.cohort.building import BuiltCohort

_NOBODY_LEAVES = "Not in the records. Anyone who did leave counts as alive and well, which understates both risks"


def flow_text(built: BuiltCohort, disclosure: Disclosure = DEFAULT_RULE) -> str:
    simulated = "Simulated records. " if built.simulated else ""
    heading = f"{simulated}Entry from {built.entry_start}, study end {built.study_end}."
    return f"{heading}\n{flow_lines(built.flow, disclosure)}"


def flow_page(built: BuiltCohort, disclosure: Disclosure = DEFAULT_RULE) -> str:
    summary: list[Block] = [Callout("Before you use this cohort", built.cautions, "warning")] if built.cautions else []
    summary += [
        Facts(
            [
                ("Entry and follow-up", f"{built.entry_start} to {built.study_end}"),
                ("eGFR", f"CKD-EPI {built.egfr_equation}, without race"),
                ("Maintenance dialysis", f"From {built.dialysis_from}"),
                ("Leaving the region", "Ends follow-up" if built.has_departures else _NOBODY_LEAVES),
            ]
        ),
        flow_figure(built.flow, "The index is the test on which someone enters.", disclosure),
    ]
    account = account_table(built.account, "Only outpatient tests count.", disclosure)
    page = Page(
        "Who is in the cohort",
        simulated=built.simulated,
        disclosure=disclosure,
        subtitle="Adults with newly documented stage G3b or G4 chronic kidney disease",
        summary=summary,
        sections=[Section("Account of the data", [account])],
    )
    return render(page)
