"""`nephrisk panel`"""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from nephrisk.api.evaluate import identity
from nephrisk.api.results import write_results
from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent
from nephrisk.stats.survival.follow_up import check_horizons
from nephrisk.studies.panel.arms import Arms
from nephrisk.studies.panel.cuts import Targets
from nephrisk.studies.panel.people import USUAL_REPEAT, divide, expand
from nephrisk.studies.panel.report import panel_report
from nephrisk.studies.panel.results import Panel
from nephrisk.studies.panel.study import Plan, run
from nephrisk.tables import Source, Table, check_output, column_key, output_folder, read_table
from nephrisk.tables.outcomes import EITHER

FEWEST_BOOTSTRAPS, MOST_BOOTSTRAPS = 20, 10_000


def panel(
    cohort: Source,
    out: Location | None = None,
    *,
    outcome: str | Sequence[str],
    horizon: float,
    clinical: str | Sequence[str] = (),
    biomarkers: str | Sequence[str] = (),
    external: Source | None = None,
    secondary: str | Sequence[str] = (),
    treatment: str | None = None,
    control: str | None = None,
    repeat: str | None = None,
    npv: float = 0.9,
    ppv: float = 0.9,
    bootstraps: int = 200,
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
    _check_numbers(npv, ppv, bootstraps, seed)
    if control is not None and not treatment:
        raise InputError("--control names an arm of --treatment. Give that column too.")
    if not (name := EITHER.join(dict.fromkeys(map(column_key, _names(outcome))))):
        raise InputError("Name the outcome, such as --outcome death.")
    if out is not None:
        check_output(out, force=force, inputs=[cohort, external], folder=True)

    table = read_table(cohort, columns)
    suffix = f"_{column_key(repeat)}" if repeat else ""
    clinical, biomarkers, arm = _names(clinical), _names(biomarkers), [treatment] if treatment else []
    measured = expand(table, clinical, [*biomarkers, *arm], suffix or USUAL_REPEAT)
    markers = expand(table, biomarkers, [*measured, *arm], suffix or USUAL_REPEAT)
    plan = Plan(
        years,
        Targets(npv, ppv),
        bootstraps,
        seed,
        None if external is None else _external(external, columns or {}),
        list(dict.fromkeys(map(column_key, _names(secondary)))),
        Arms.of(table, treatment, control) if treatment else None,
        suffix,
    )
    settings: dict[str, JsonValue] = {"cohort": identity(table), "outcome": name, "horizon": years}
    settings |= {"clinical": ",".join(clinical), "biomarkers": ",".join(biomarkers)}
    settings |= {"external": identity(plan.external) if plan.external else None, "secondary": ",".join(plan.secondary)}
    settings |= {"treatment": treatment, "control": plan.arms.control if plan.arms else None, "repeat": suffix}
    settings |= {"npv": npv, "ppv": ppv, "bootstraps": bootstraps, "seed": seed}
    settings["column"] = [f"{ours}={theirs}" for ours, theirs in (columns or {}).items()]
    found = run(divide(table, name, measured, markers, seed, plan.arms), plan, settings, progress)
    if out is not None:
        with output_folder(out, force=force, inputs=[cohort, external]) as folder:
            write_results(folder, found.tables(), panel_report(found), found.model)
    return found


def _names(given: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]


def _external(source: Source, columns: Mapping[str, str]) -> Table:
    """It may use the first cohort's column names, or ours."""
    table = read_table(source)
    return read_table(table, {ours: theirs for ours, theirs in columns.items() if theirs in table})


def _check_numbers(npv: float, ppv: float, bootstraps: int, seed: int) -> None:
    if not (0 < npv < 1 and 0 < ppv < 1):
        raise InputError("--npv and --ppv are shares between 0 and 1, such as 0.9.")
    if bootstraps and not FEWEST_BOOTSTRAPS <= bootstraps <= MOST_BOOTSTRAPS:
        raise InputError(f"--bootstraps must be from {FEWEST_BOOTSTRAPS} to {MOST_BOOTSTRAPS:,}, or 0 for none.")
    if seed < 0:
        raise InputError("The seed must be 0 or more.")
