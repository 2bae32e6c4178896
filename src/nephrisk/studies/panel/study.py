"""A panel study from end to end: derive it, test it, and repeat its selection."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nephrisk.disclosure import Disclosure, publish_evaluation
from nephrisk.errors import InputError
from nephrisk.evaluation.baseline import characteristics
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.rows import Row, Target
from nephrisk.evaluation.subgroups import describe_people
from nephrisk.model import Failure, Input, Model, Origin, Performance, Testing, data_end
from nephrisk.model.parts import stamp
from nephrisk.progress import Progress
from nephrisk.stats.logistic.goodness import hosmer_lemeshow
from nephrisk.studies.panel import contributions, findings, left_out, performance, trial
from nephrisk.studies.panel.candidates import BLANK
from nephrisk.studies.panel.comparators import ACR_ALONE, PANEL, Comparator, Existing, comparators
from nephrisk.studies.panel.cuts import Targets
from nephrisk.studies.panel.derivation import Derivation, derive
from nephrisk.studies.panel.inputs import scorable
from nephrisk.studies.panel.people import EGFR, Arms, Split, read_external, refuse_unreached, until
from nephrisk.studies.panel.results import EXTERNAL, EXTERNAL_FILE, HELD_OUT, OWN_FILE, TRAINING, Panel, frame
from nephrisk.studies.panel.scored import quantile_groups
from nephrisk.studies.panel.selection import effective_weights
from nephrisk.studies.panel.stability import bootstrap
from nephrisk.tables import Cohort, Table, read_outcome
from nephrisk.tables.outcomes import has_outcome
from nephrisk.words import listed, some_of

log = logging.getLogger(__name__)

NOTICES_SHOWN = 10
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
    existing_scores: Sequence[Existing] = ()
    later_columns: Sequence[str] = ()  # that a pattern matched and passed over


def derive_and_test(split: Split, plan: Plan, disclosure: Disclosure, progress: Progress) -> Panel:
    training = split.training
    _check(split, plan)
    origin = Origin(
        study="panel",
        source=plan.place,
        **stamp(),
        data_end=data_end(training.table, training.outcomes),
        simulated=training.simulated,
        settings={"horizon": plan.horizon, **vars(plan.targets), "bootstraps": plan.bootstraps, "seed": plan.seed},
    )
    derivation = derive(training, split.biomarkers, plan.horizon, plan.targets, origin)
    notices, training = _notices(derivation, plan), derivation.training
    model = derivation.model.replace(origin=origin.replace(people=disclosure.for_model.count(len(training))))
    samples = {TRAINING: training, HELD_OUT: scorable(model, split.held_out)}
    files = {OWN_FILE: list(samples.values())}
    if plan.external:
        used = [each for each in training.variables if each.name in {own.name for own in model.inputs}]
        external = read_external(plan.external, used, derivation.outcome, training.egfr_equation)
        samples[EXTERNAL] = scorable(model, external)
        files[EXTERNAL_FILE] = [samples[EXTERNAL]]
        refuse_unreached(samples[EXTERNAL].outcomes[derivation.outcome], plan.horizon, plan.external.name)

    rows: dict[str, list[Row]] = defaultdict(list)
    for name, parts in files.items():
        rows["left_out"] += [{"sample": name} | row for row in left_out.reason_rows(parts)]
        rows["left_out_outcomes"] += [{"sample": name} | row for row in left_out.outcome_rows(parts, plan.horizon)]
    others = comparators(derivation, split.biomarkers, plan.existing_scores)
    for sample, cohort in samples.items():
        for table, found in _sample_tables(derivation, cohort, sample, others, plan.secondary).items():
            rows[table] += [{"sample": sample} | row for row in found]
    gaps = _add_trial_tables(rows, derivation, files[OWN_FILE], plan)
    evaluations = {
        name: publish_evaluation(_calibration(derivation, cohort), disclosure)
        for name, cohort in samples.items()
        if name != TRAINING and len(cohort)
    }

    # The long work comes last, after everything that can be refused.
    shares = None
    if plan.bootstraps:
        with threadpool_limits(1):  # more threads gain nothing on such small products, and spin between them
            shares, rows["bootstrap"] = bootstrap(derivation, plan.bootstraps, plan.seed, progress)
    rows["selection"] += contributions.path_rows(derivation, shares)
    rows["contributions"] += contributions.contribution_rows(derivation, shares)
    rows["formula"] += contributions.formula_rows(derivation)
    rows["blanks"] += contributions.blank_rows(derivation)
    frames = {table: frame(table, found) for table, found in rows.items()} | _baselines(derivation, split, samples)

    labels = {name: training.table.label(name) for name in training.table.columns}
    labels |= {each.name: each.label for each in training.variables}
    labels |= {each.name: each.label for each in derivation.candidates}
    panel = Panel(
        model=model,
        variables=tuple(frames["contributions"]["variable"][frames["contributions"]["kind"] != BLANK]),
        labels=labels,
        cuts=derivation.cuts,
        targets=plan.targets,
        frames=frames,
        evaluations=evaluations,
        disclosure=disclosure,
        comparators=" ".join(filter(None, (each.description for each in others.values()))),
        gaps=(*gaps, *findings.gaps(frames), *findings.cohort_gaps(derivation.model, samples)),
        notices=notices,
        censored=len(derivation.sample.x) < len(training),
        competing=any((each.outcomes[derivation.outcome].status == 2).any() for each in samples.values()),
        simulated=any(each.simulated for each in samples.values()),
        bootstraps=plan.bootstraps,
        control=plan.arms.control if plan.arms else "",
    )
    failures, missed = tuple(findings.failures(panel)), tuple(findings.missed_targets(panel))
    return replace(panel, model=_tested_model(panel.for_model), failures=failures, missed_targets=missed)


def _notices(derivation: Derivation, plan: Plan) -> tuple[str, ...]:
    notices = derivation.notices
    if later := [derivation.training.table.label(name) for name in dict.fromkeys(plan.later_columns)]:
        advice = "To use one that was measured at entry, name it in full."
        notices = [
            f"Passed over, since they seem to be measured after entry: {some_of(later, NOTICES_SHOWN)}. {advice}",
            *notices,
        ]
    for notice in notices[:NOTICES_SHOWN]:
        log.warning("%s", notice)
    if len(notices) > NOTICES_SHOWN:
        log.warning("The report has %d more such notices.", len(notices) - NOTICES_SHOWN)
    return tuple(notices)


def _check(split: Split, plan: Plan) -> None:
    table = split.training.table
    for name in plan.secondary:
        read_outcome(table.whole, name)
    if plan.arms and table.find(plan.arms.column) in map(table.find, split.training.values):
        raise InputError(f"{plan.arms.column} is the treatment, so it can't be a candidate too. Name it only once.")
    if plan.repeat and plan.horizon <= trial.LANDMARK:
        raise InputError("--repeat looks at events after one year, so it needs a --horizon of more than 1.")
    if plan.repeat and not trial.repeated(table, split.training.variables, plan.repeat):
        example = split.training.variables[-1].name + plan.repeat
        raise InputError(f"No candidate has a repeat column in {table.name}. Name those columns like {example}.")


def _sample_tables(
    derivation: Derivation, cohort: Cohort, sample: str, others: Mapping[str, Comparator], secondary: list[str]
) -> dict[str, list[Row]]:
    people, cuts = derivation.scored(cohort), derivation.cuts
    markers = {name: marker for name, each in others.items() if (marker := each.rank(cohort)) is not None}
    counts = people.counts
    if not people.gap:
        weights = effective_weights(people.event, people.weights)
        test = hosmer_lemeshow(people.risks, people.event, weights, held_out=sample != TRAINING)
        counts["hosmer_lemeshow_p"] = test.p_value
    tables = {
        "samples": [counts],
        "c_statistics": list(performance.c_rows(people, markers)),
        "roc": list(performance.roc_rows(people, markers)),
    }
    if cuts is None or not len(people):
        return tables
    tables["operating_characteristics"] = list(performance.operating_rows(people, cuts))
    tables["tiers"] = list(performance.tier_rows(people, cuts))
    tables["distribution"] = list(performance.distribution_rows(people))
    tables["hazard_ratios"] = list(performance.hazard_rows(people, cuts))
    tables["log_rank"] = [performance.log_rank_row(people, cuts)]
    tables["kaplan_meier"] = list(performance.curve_rows(people, cuts))
    if sample != TRAINING:
        if ACR_ALONE in markers:
            tables["acr_strata"] = list(performance.acr_rows(people, markers[ACR_ALONE], cuts.youden))
        outcomes = {name: read_outcome(cohort.table, name) for name in secondary if has_outcome(cohort.table, name)}
        tables["secondary_outcomes"] = list(performance.outcome_rows(people, outcomes, cuts.youden))
    return tables


def _add_trial_tables(rows: dict[str, list[Row]], derivation: Derivation, both: list[Cohort], plan: Plan) -> list[str]:
    """Treatment and change, in both parts of the cohort together. Gives what could not be done."""
    if not derivation.cuts or not (plan.arms or plan.repeat):
        return []
    people, treated, arms = derivation.scored(*both), None, {}
    if plan.arms:
        treated = np.concatenate([plan.arms.read(each.table) for each in both]) == 1
        arms = {"control": ~treated, "treated": treated}
        tertiles = quantile_groups(people.scores, 3)
        rows["treatment"] += trial.treatment_rows(people, treated, tertiles)
        rows["interaction"] += trial.interaction_rows(people, treated, tertiles)
        rows["treatment_curve"] += trial.curve_rows(people, treated)
    if not plan.repeat:
        return []
    inputs = [each.variable for each in derivation.model.inputs]
    if not (again := trial.repeated(both[0].table, inputs, plan.repeat)):
        return ["None of the panel’s variables was measured again, so there is no change at one year."]
    points = np.concatenate([trial.score_change(derivation, each, plan.repeat) for each in both])
    for prefix, change in {"": points, "percent_": trial.in_percent(points, people.scores)}.items():
        rows[f"{prefix}change"] += trial.change_rows(change, arms)
        rows[f"{prefix}change_and_events"] += trial.later_event_rows(people, change, treated)
    if not (once := [each.label for each in inputs if each not in again]):
        return []
    gap = f"The change at one year holds {listed(once)} at baseline, for lack of a repeat column."
    log.warning("%s", gap)
    return [gap]


def _calibration(derivation: Derivation, cohort: Cohort) -> Evaluation:
    optional = {each.variable: cohort.values[each.name] for each in derivation.model.inputs if each.if_missing}
    people = describe_people(cohort.table, cohort.outcomes, optional, (), {})
    return compare(people, {PANEL: {Target(derivation.outcome, derivation.horizon): derivation.risks(cohort.values)}})


def _baselines(derivation: Derivation, split: Split, samples: Mapping[str, Cohort]) -> dict[str, pd.DataFrame]:
    """Each sample by outcome, and those included against those left out."""
    ranked, tables = {*split.biomarkers, "acr_mg_g"}, {}
    for name, cohort in samples.items():
        event = until(cohort.outcomes[derivation.outcome], derivation.horizon).status == 1
        values = {each: cohort.values[each.name] for each in cohort.variables}
        groups = {"With the event": event, "Without": ~event}
        tables[f"baseline_{name.replace(' ', '_')}"] = characteristics(values, groups, ranked)
    if not (included := left_out.included([samples[TRAINING], samples[HELD_OUT]])).all():
        groups = {"Included": included, "Left out": ~included}
        tables["baseline_left_out"] = characteristics(split.values, groups, ranked)
    return tables


def _tested_model(panel: Panel) -> Model:
    """With its failures, which are all that it takes from outside the training people."""
    model, testing = panel.model, Testing(method="Its report has the results on people who were held out.")
    (outcome,), (horizon,), population = model.outcomes, model.horizons, model.population
    if panel.bootstraps:
        corrected = panel.table("bootstrap").set_index("metric")["corrected"].dropna()
        testing = Testing(
            method="On the training people, corrected for the choice of variables by the .632+ bootstrap. "
            + testing.method,
            performance=tuple(
                Performance(outcome=outcome, horizon=horizon, metric=str(metric), estimate=value)
                for metric, value in corrected.items()
            ),
        )
    if panel.control:
        population = population.replace(description=f"{population.description} {BOTH_ARMS}")
    if findings.needs_egfr(model) and all(each.name != EGFR.name for each in model.inputs):
        # It has no weight, but without it no one could be held to the limit.
        model = model.replace(inputs=(*model.inputs, Input.of(EGFR)))
    missed = set(findings.missed_targets(panel))
    failures = tuple(Failure(text=text, of_tiers=text in missed) for text in findings.failures(panel))
    return model.replace(population=population, testing=testing, failures=failures)
