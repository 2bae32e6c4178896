"""Who is in the cohort, on screen and as a page."""

from nephrisk.disclosure import DEFAULT_RULE, Disclosure
from nephrisk.records.data_quality import FEWEST_TO_QUOTE
from nephrisk.report import Block, Callout, Facts, Page, Section
from nephrisk.report.flow import account_table, flow_figure, flow_lines
from nephrisk.studies.hyperkalemia.cohort.building import Members


def flow_text(members: Members, disclosure: Disclosure = DEFAULT_RULE) -> str:
    simulated = "Simulated claims. " if members.simulated else ""
    lines = [f"{simulated}{_years(members)}.", flow_lines(members.flow, disclosure)]
    return "\n".join([*lines, *other_drugs(members, disclosure, 8)])


def other_drugs(members: Members, disclosure: Disclosure, most: int) -> list[str]:
    """A sentence on the commonest names that were not recognized, if any. A rare one could point to its member."""
    fewest = max(FEWEST_TO_QUOTE, disclosure.min_count)
    ranked = sorted((-people, name) for name, people in members.other_drugs.items() if people >= fewest)
    names = [name[:60] for _, name in ranked if name.isprintable()][:most]
    sentence = (
        f"The commonest drugs that were not recognized, and count as not moving potassium: {'; '.join(names)}. "
        "If one does move it, name its ingredients in a --drug-map file."
    )
    return [sentence] if names else []


def flow_page(members: Members, disclosure: Disclosure = DEFAULT_RULE) -> Page:
    cautions = [Callout("Before you use this cohort", members.cautions, "warning")] if members.cautions else []
    return Page(
        "Who is in the cohort",
        simulated=members.simulated,
        disclosure=disclosure,
        subtitle="A health plan’s adult members with chronic kidney disease",
        summary=[*cautions, *flow_blocks(members, disclosure)],
        sections=[account_section(members, disclosure)],
    )


def flow_blocks(members: Members, disclosure: Disclosure = DEFAULT_RULE) -> list[Block]:
    study = members.study
    facts = [
        ("Years", _years(members)),
        (
            "Hyperkalemia",
            "Within one calendar year: potassium over 5.0 mmol/L on two days, claims for it on two days, one such "
            "result and one claim, or a dispensing of a potassium binder",
        ),
        ("eGFR", f"CKD-EPI {study.equation}, without race; or as reported, on days without creatinine"),
    ]
    note = (
        "Members who already had hyperkalemia, or were enrolled for part of the year, are kept, to be listed unscored."
        if study.features_only
        else f"Those who died in {study.baseline_year + 1} are left out, as not enrolled to its end."
    )
    return [Facts(facts), flow_figure(members.flow, note, disclosure)]


def account_section(members: Members, disclosure: Disclosure = DEFAULT_RULE) -> Section:
    account = account_table(members.account, "Codes match with or without their dots.", disclosure)
    return Section("Data quality", [account, *other_drugs(members, disclosure, 100)])


def _years(members: Members) -> str:
    year = members.study.baseline_year
    return f"Predictors from {year}" + (
        ", to score members" if members.study.features_only else f", outcomes in {year + 1}"
    )
