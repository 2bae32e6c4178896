"""`nephrisk panel`"""

from collections.abc import Mapping

from nephrisk.api.results import file_name, write_results
from nephrisk.arguments import Location, Names, names_in, whole_number
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent
from nephrisk.report.repeat import Run
from nephrisk.stats.survival.follow_up import check_horizons
from nephrisk.studies.panel.arms import Arms
from nephrisk.studies.panel.columns import expand, renamed
from nephrisk.studies.panel.cuts import Targets
from nephrisk.studies.panel.people import divide
from nephrisk.studies.panel.report import panel_report
from nephrisk.studies.panel.results import Panel
from nephrisk.studies.panel.study import Plan, derive_and_test
from nephrisk.tables import Source, Table, check_output, column_key, output_folder, read_table
from nephrisk.tables.outcomes import EITHER

FEWEST_BOOTSTRAPS, MOST_BOOTSTRAPS = 20, 10_000


def panel(
    cohort: Source,
    out: Location | None = None,
    *,
    outcome: Names,
    horizon: float,
    clinical: Names = (),
    biomarkers: Names = (),
    external: Source | None = None,
    secondary: Names = (),
    treatment: str | None = None,
    control: str | None = None,
    repeat: str | None = None,
    npv: float = 0.9,
    ppv: float = 0.9,
    bootstraps: int = 200,
    place: str = "",
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> Panel:
    """Derive a biomarker panel with a 0-10 score and three tiers on 60% of a cohort, and test it on the rest.

    `cohort` and `external` are files, or pandas or Polars frames, with one row a person. With `out`, the model file,
    the report and its tables are written there. The other arguments are the options of `nephrisk panel`.
    """
    (years,) = check_horizons([horizon]).tolist()
    _check_numbers(npv, ppv, bootstraps)
    if control is not None and not treatment:
        raise InputError("--control names an arm of --treatment. Give that column too.")
    if not (name := EITHER.join(dict.fromkeys(map(column_key, names_in(outcome))))):
        raise InputError("Name the outcome, such as --outcome death.")
    if out is not None:
        check_output(out, force=force, inputs=[cohort, external], folder=True)

    suffix = f"_{column_key(repeat)}" if repeat else ""
    table = renamed(read_table(cohort), columns or {}, suffix)
    clinical, biomarkers, arm = names_in(clinical), names_in(biomarkers), [treatment] if treatment else []
    measured = expand(table, clinical, [*biomarkers, *arm], suffix)
    markers = expand(table, biomarkers, [*measured, *arm], suffix)
    plan = Plan(
        years,
        Targets(npv, ppv),
        bootstraps,
        whole_number(seed, "--seed"),
        None if external is None else _external(external, columns or {}),
        list(dict.fromkeys(map(column_key, names_in(secondary)))),
        Arms.of(table, treatment, control) if treatment else None,
        suffix,
        place,
    )
    found = derive_and_test(divide(table, name, measured, markers, seed, plan.arms), plan, progress)
    if out is not None:
        own, other = file_name(cohort, "COHORT"), file_name(external, "EXTERNAL")
        options = {
            "outcome": name,
            "horizon": f"{years:g}",
            "clinical": ",".join(clinical),
            "biomarkers": ",".join(biomarkers),
            "external": other,
            "secondary": ",".join(plan.secondary),
            "treatment": treatment,
            "control": found.control,
            "repeat": suffix,
            "npv": npv,
            "ppv": ppv,
            "bootstraps": bootstraps,
            "seed": seed,
            "place": place,
            "column": columns,
        }
        checksums = [(own, table.checksum), *([(other, plan.external.checksum)] if plan.external else [])]
        with output_folder(out, force=force, inputs=[cohort, external]) as folder:
            write_results(
                folder, found.tables(), panel_report(found), Run(["panel", own], options, checksums), found.model
            )
    return found


def _external(source: Source, columns: Mapping[str, str]) -> Table:
    """It may use the first cohort's column names, or ours."""
    table = read_table(source)
    return read_table(table, {ours: theirs for ours, theirs in columns.items() if theirs in table})


def _check_numbers(npv: float, ppv: float, bootstraps: int) -> None:
    if not (0 < npv < 1 and 0 < ppv < 1):
        raise InputError("--npv and --ppv are shares between 0 and 1, such as 0.9.")
    if bootstraps and not FEWEST_BOOTSTRAPS <= bootstraps <= MOST_BOOTSTRAPS:
        raise InputError(f"--bootstraps must be from {FEWEST_BOOTSTRAPS} to {MOST_BOOTSTRAPS:,}, or 0 for none.")
