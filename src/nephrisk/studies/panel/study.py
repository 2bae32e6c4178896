"""A panel study from end to end: derive it, test it, and repeat its selection."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nephrisk.errors import InputError
from nephrisk.evaluation.baseline import characteristics
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.rows import Row, Target
from nephrisk.evaluation.subgroups import describe_people
from nephrisk.model import Failure, Origin, Performance, Testing
from nephrisk.model.parts import stamp
from nephrisk.progress import Progress
from nephrisk.stats.disclosure import SMALLEST, is_small, rounded
from nephrisk.stats.logistic.goodness import hosmer_lemeshow
from nephrisk.studies.panel import change, contributions, discrimination, findings, strata, treatment
from nephrisk.studies.panel.arms import Arms
from nephrisk.studies.panel.comparators import ACR_ALONE, PANEL, Rival, rivals
from nephrisk.studies.panel.cuts import Targets
from nephrisk.studies.panel.derivation import Derivation, derive
from nephrisk.studies.panel.people import Division, read_external, refuse_unreached, until
from nephrisk.studies.panel.results import EXTERNAL, HELD_OUT, TRAINING, Panel, frame
from nephrisk.studies.panel.scored import Scored
from nephrisk.studies.panel.selection import effective_weights
from nephrisk.studies.panel.stability import Stability, bootstrap
from nephrisk.tables import Cohort, Table, read_outcome
from nephrisk.tables.outcomes import has_outcome
from nephrisk.words import listed

log = logging.getLogger(__name__)

BOTH_ARMS = "Its risks average the two arms of a trial: they are neither those on treatment nor those without it."


@dataclass(frozen=True)
class Plan:
    horizon: float
    targets: Targets
    bootstraps: int
    seed: int
    external: Table | None
    secondary: list[str]
    arms: Arms | None
    repeat: str  # the suffix of the columns measured at one year, or ""
    place: str


def derive_and_test(division: Division, plan: Plan, progress: Progress) -> Panel:
    training = division.training
    _check(division, plan)
    origin = Origin(
        study="panel",
        source=plan.place,
        **stamp(),
        simulated=training.simulated,
        people=len(training),
        settings={"horizon": plan.horizon, **vars(plan.targets), "bootstraps": plan.bootstraps, "seed": plan.seed},
    )
    derivation = derive(training, division.biomarkers, plan.horizon, plan.targets, origin)
    samples = {TRAINING: training, HELD_OUT: division.held_out}
    if plan.external:
        inputs = [each.variable for each in derivation.model.inputs]
        samples[EXTERNAL] = read_external(plan.external, inputs, derivation.outcome, training.egfr_equation)

    rows: dict[str, list[Row]] = defaultdict(list)
    others = rivals(derivation, division)
    for sample, cohort in samples.items():
        for table, found in _sample_tables(derivation, cohort, sample, others, plan.secondary).items():
            rows[table] += [{"sample": sample} | row for row in found]
    gaps = _add_trial_tables(rows, derivation, [training, division.held_out], plan)
    evaluations = {
        name: _calibration(derivation, each) for name, each in samples.items() if name != TRAINING and len(each)
    }

    # The long work comes last, after everything that can be refused.
    stability = bootstrap(derivation, plan.bootstraps, plan.seed, progress) if plan.bootstraps else None
    shares = stability.shares if stability else None
    rows["selection"] += contributions.path_rows(derivation, shares)
    rows["contributions"] += contributions.contribution_rows(derivation, shares)
    rows["formula"] += contributions.formula_rows(derivation)
    frames = {table: frame(table, found) for table, found in rows.items()} | _baselines(derivation, division, samples)
    if evaluations:
        for table in ("metrics", "checks", "smooth_calibration"):
            each = pd.concat({name: getattr(own, table) for name, own in evaluations.items()}, names=["sample"])
            frames[table] = each.reset_index("sample").reset_index(drop=True)
    if stability:
        frames["bootstrap"] = stability.performance

    labels = {name: training.table.label(name) for name in training.table.columns}
    labels |= {each.name: each.label for each in training.variables}
    labels |= {each.name: each.label for each in derivation.candidates}
    failures = tuple(findings.training_failures(frames, derivation.cuts, labels))
    population = derivation.model.population
    if plan.arms:
        population = population.replace(description=f"{population.description} {BOTH_ARMS}")
    return Panel(
        model=derivation.model.replace(
            population=population,
            testing=_testing(derivation, stability),
            failures=tuple(Failure(text=text) for text in failures),
        ),
        variables=tuple(frames["contributions"]["variable"]),
        labels=labels,
        cuts=derivation.cuts,
        targets=plan.targets,
        frames=frames,
        evaluations=evaluations,
        failures=(*failures, *(findings.tested_failures(frames, evaluations) if derivation.cuts else ())),
        missed_targets=tuple(findings.missed_targets(frames, derivation.cuts, plan.targets)),
        left_out=findings.left_out(division, labels),
        gaps=(*gaps, *findings.gaps(frames), *findings.cohort_gaps(derivation.model, samples)),
        notices=tuple(derivation.notices),
        censored=len(derivation.problem.x) < len(training),
        competing=any((each.outcomes[derivation.outcome].status == 2).any() for each in samples.values()),
        simulated=any(each.simulated for each in samples.values()),
        bootstraps=plan.bootstraps,
        control=plan.arms.control if plan.arms else "",
    )


def _check(division: Division, plan: Plan) -> None:
    table = division.training.table
    for name in plan.secondary:
        read_outcome(table.whole, name)
    if plan.arms and table.find(plan.arms.column) in map(table.find, division.training.values):
        raise InputError(f"{plan.arms.column} is the treatment, so it can't be a candidate too. Name it only once.")
    if plan.repeat and plan.horizon <= change.LANDMARK:
        raise InputError("--repeat looks at events after one year, so it needs a --horizon of more than 1.")
    if plan.repeat and not change.repeated(table, division.training.variables, plan.repeat):
        example = division.training.variables[-1].name + plan.repeat
        raise InputError(f"No candidate has a repeat column in {table.name}. Name those columns like {example}.")
    if plan.external:
        (outcome,) = division.training.outcomes
        found = read_outcome(plan.external, outcome)
        if (known := ~np.isnan(found.time)).any():
            refuse_unreached(found.follow_up(known), plan.horizon, plan.external.name)


def _sample_tables(
    derivation: Derivation, cohort: Cohort, sample: str, others: Mapping[str, Rival], secondary: list[str]
) -> dict[str, list[Row]]:
    people, cuts = derivation.scored(cohort), derivation.cuts
    markers = {name: marker for name, rival in others.items() if (marker := rival(cohort)) is not None}
    counts = people.count_cells()
    if not people.gap:
        counts["hosmer_lemeshow_p"] = _hosmer_lemeshow(people, held_out=sample != TRAINING)
    tables = {
        "samples": [counts],
        "left_out": [] if sample == HELD_OUT else list(_left_out(cohort, sample)),
        "c_statistics": list(discrimination.c_rows(people, markers)),
        "roc": list(discrimination.roc_rows(people, markers, cuts)),
    }
    if cuts is None or not len(people):
        return tables
    tables["operating_characteristics"] = list(discrimination.operating_rows(people, cuts))
    tables["tiers"] = list(discrimination.tier_rows(people, cuts))
    tables["hazard_ratios"] = list(discrimination.hazard_rows(people, cuts))
    tables["log_rank"] = [discrimination.log_rank_row(people, cuts)]
    tables["kaplan_meier"] = list(discrimination.curve_rows(people, cuts))
    if sample != TRAINING:
        if ACR_ALONE in markers:
            tables["acr_strata"] = list(strata.acr_rows(people, markers[ACR_ALONE], cuts.youden))
        outcomes = {name: read_outcome(cohort.table, name) for name in secondary if has_outcome(cohort.table, name)}
        tables["secondary_outcomes"] = list(strata.outcome_rows(people, outcomes, cuts.youden))
    return tables


def _hosmer_lemeshow(people: Scored, held_out: bool) -> float:
    weights = effective_weights(people.event, people.weights)
    return hosmer_lemeshow(people.risks, people.event, weights, held_out=held_out).p_value


def _left_out(cohort: Cohort, sample: str) -> Iterator[Row]:
    """Beside their published total, the exact counts of several reasons could give away a small one."""
    several = len(cohort.left_out) > 1
    for reason, count in cohort.left_out.items():
        cells: Row = {"people": int(rounded(count)), "note": "to the nearest 5"} if several else {"people": count}
        whose = "external cohort" if sample == EXTERNAL else "training and held out"
        row: Row = {"sample": whose, "reason": reason if " " in reason else f"{reason} is missing"}
        yield row | ({"note": f"fewer than {SMALLEST}"} if is_small(count) else cells)


def _add_trial_tables(rows: dict[str, list[Row]], derivation: Derivation, both: list[Cohort], plan: Plan) -> list[str]:
    """Treatment and change, in both parts of the cohort together. Gives what could not be done."""
    if not (cuts := derivation.cuts) or not (plan.arms or plan.repeat):
        return []
    if "events" not in derivation.scored(both[1]).count_cells():
        return ["Treatment and change are not shown: pooled with the training people, they would reveal a small count."]
    people, treated, arms = derivation.scored(*both), None, {}
    if plan.arms:
        treated = np.concatenate([plan.arms.read(each.table) for each in both])
        arms = {"control": treated == 0, "treated": treated == 1}
        tertiles = strata.score_tertiles(people, [*cuts.tiers, cuts.youden])
        rows["treatment"] += treatment.treatment_rows(people, arms["treated"], tertiles)
        rows["interaction"] += treatment.interaction_rows(people, arms["treated"], tertiles)
    if not plan.repeat:
        return []
    inputs = [each.variable for each in derivation.model.inputs]
    if not (again := change.repeated(both[0].table, inputs, plan.repeat)):
        return ["None of the panel’s variables was measured again, so there is no change at one year."]
    points = np.concatenate([change.score_change(derivation, each, plan.repeat) for each in both])
    rows["change"] += change.change_rows(points, arms)
    rows["change_and_events"] += change.later_event_rows(people, points, treated)
    if not (once := [each.label for each in inputs if each not in again]):
        return []
    gap = f"The change at one year holds {listed(once)} at baseline, for lack of a repeat column."
    log.warning("%s", gap)
    return [gap]


def _calibration(derivation: Derivation, cohort: Cohort) -> Evaluation:
    people = describe_people(cohort.table, cohort.outcomes, {}, (), {})
    return compare(people, {PANEL: {Target(derivation.outcome, derivation.horizon): derivation.risks(cohort.values)}})


def _baselines(derivation: Derivation, division: Division, samples: Mapping[str, Cohort]) -> dict[str, pd.DataFrame]:
    """Each sample by outcome, and those included against those left out."""
    ranked, tables = {*division.biomarkers, "acr_mg_g"}, {}
    for name, cohort in samples.items():
        event = until(cohort.outcomes[derivation.outcome], derivation.horizon).status == 1
        values = {each: cohort.values[each.name] for each in cohort.variables}
        groups = {"With the event": event, "Without": ~event}
        tables[f"baseline_{name.replace(' ', '_')}"] = characteristics(values, groups, ranked)
    if not division.included.all():
        groups = {"Included": division.included, "Left out": ~division.included}
        tables["baseline_left_out"] = characteristics(division.values, groups, ranked)
    return tables


def _testing(derivation: Derivation, stability: Stability | None) -> Testing:
    """From the training people alone, like the rest of the Model."""
    rest = "Its report has the results on people who were held out."
    if stability is None:
        return Testing(method=rest)
    performance = tuple(
        Performance(outcome=derivation.outcome, horizon=derivation.horizon, metric=metric, estimate=round(value, 4))
        for metric, value in zip(stability.performance["metric"], stability.performance["corrected"], strict=True)
    )
    method = f"On the training people, corrected for the choice of variables by the .632+ bootstrap. {rest}"
    return Testing(method=method, performance=performance)
