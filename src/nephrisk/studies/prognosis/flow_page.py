"""Who is in the cohort, on screen and as a page."""

from nephrisk.cohorts.building import BuiltCohort
from nephrisk.disclosure import DEFAULT_RULE, Disclosure
from nephrisk.report import Block, Callout, Facts, Page, Section
from nephrisk.report.flow import account_table, flow_figure, flow_lines

_NOBODY_LEAVES = "Not in the records. Anyone who did leave counts as alive and well, which understates both risks"
_WORDS = {
    "prognosis": (
        "Adults with newly documented stage G3b or G4 chronic kidney disease",
        "The index is the test on which someone enters.",
    ),
    "dynamic": (
        "Adults whose eGFR has been below 45 for more than 90 days, and who don't yet have kidney failure",
        "Someone with several landmarks is counted under the furthest step that any of them reaches. The table "
        "below counts the landmarks.",
    ),
}


def _when(built: BuiltCohort) -> str:
    if built.as_of:
        return f"Patients on {built.as_of}"
    return f"{'Landmarks' if built.study == 'dynamic' else 'Entry'} from {built.entry_start}"


def flow_text(built: BuiltCohort, disclosure: Disclosure = DEFAULT_RULE) -> str:
    simulated = "Simulated records. " if built.simulated else ""
    heading = f"{simulated}{_when(built)}, study end {built.study_end}."
    return f"{heading}\n{flow_lines(built.flow, disclosure)}"


def flow_page(built: BuiltCohort, disclosure: Disclosure = DEFAULT_RULE) -> Page:
    summary: list[Block] = [Callout("Before you use this cohort", built.cautions, "warning")] if built.cautions else []
    subtitle, note = _WORDS[built.study]
    summary += [
        Facts(
            [
                ("Dates", f"{_when(built)}; follow-up to {built.study_end}"),
                ("eGFR", f"CKD-EPI {built.egfr_equation}, without race"),
                ("Maintenance dialysis", f"From {built.dialysis_from}"),
                ("Leaving the region", "Ends follow-up" if built.has_departures else _NOBODY_LEAVES),
            ]
        ),
        flow_figure(built.flow, note, disclosure),
    ]
    account = account_table(built.account, "Only outpatient tests count.", disclosure)
    return Page(
        "Who is in the cohort",
        simulated=built.simulated,
        disclosure=disclosure,
        subtitle=subtitle,
        summary=summary,
        sections=[Section("Data quality", [account])],
    )
