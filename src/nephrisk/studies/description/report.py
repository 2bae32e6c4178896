"""The report that describes cohorts."""

from nephrisk.report import Block, Column, Page, Section, Table, formats
from nephrisk.report.baseline import baseline_table
from nephrisk.report.people import observed_table, rates_table
from nephrisk.report.stages import stage_figure
from nephrisk.report.targets import rows
from nephrisk.studies.description.study import Description
from nephrisk.words import listed


def description_report(description: Description) -> Page:
    tables = description.tables()
    baseline, observed = tables["baseline"], tables["observed"]
    names = list(baseline["cohort"].unique())
    outcomes: list[Block] = [observed_table(observed.sort_values(["outcome", "horizon"], kind="stable"))]
    if "event_rates" in tables:
        outcomes.insert(0, rates_table(tables["event_rates"].sort_values("outcome", kind="stable")))
    stages: list[Block] = []
    for name in names if "observed_by_stage" in tables else ():
        title = f"People and observed risks in {name}, by stage, albuminuria and age"
        stages += stage_figure(rows(tables["observed_by_stage"], cohort=name), title)
    left_out: list[Block] = []
    if "left_out" in tables:
        columns = [Column("cohort", "Cohort"), Column("reason", "Reason"), Column("people", "People", formats.count)]
        left_out.append(Table("Those with no outcome", tables["left_out"], columns, why="note"))
    note = "Someone with several landmarks is described by their first."
    return Page(
        "The people, and what happened to them",
        simulated=description.simulated,
        disclosure=description.disclosure,
        subtitle=listed(names),
        summary=[baseline_table(baseline.assign(group=baseline["cohort"]), "The people at entry", note)],
        sections=[
            Section("Who was left out", left_out),
            Section("What happened to them", outcomes),
            Section("By stage, albuminuria and age", stages),
        ],
    )
