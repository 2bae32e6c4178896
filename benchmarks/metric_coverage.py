"""How often the metrics' 95% intervals hold the truth, in small simulated cohorts."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import nephrisk
from nephrisk.evaluation.scores import FEWEST_EVENTS_FOR_INTERVAL
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import Timeline, score
from tests.landmarked import landmark_table

OUTCOMES = {"kidney_failure": ("time_years", "status"), "death": ("death_time_years", "death")}
HORIZONS = (2, 5)
CONTRASTS = ("brier", "ipa", "auc")


def two_models(cohort, outcome, horizon):
    """The true risks, and a miscalibrated score from age and ACR alone."""
    age, log_acr = cohort.age.to_numpy() - 75, np.log(cohort.acr_mg_g.to_numpy() / 30)
    crude = 0.45 * log_acr - 0.02 * age - 4.9 if outcome == "kidney_failure" else 0.04 * age - 2.4
    return cohort[f"true_{outcome}_{horizon}y"].to_numpy(), -np.expm1(-horizon * np.exp(crude))


def true_metrics(truth, risks):
    """From the true risks of very many people: no outcome is drawn, and none is censored."""
    brier, mean = np.mean(truth * (1 - risks) ** 2 + (1 - truth) * risks**2), truth.mean()
    auc = roc_auc_score(np.repeat([1, 0], len(risks)), np.tile(risks, 2), sample_weight=np.r_[truth, 1 - truth])
    return {"brier": brier, "ipa": 1 - brier / (mean * (1 - mean)), "auc": auc, "oe_ratio": mean / risks.mean()}


def with_contrasts(first, second):
    named = {f"{name}, true model": value for name, value in first.items()}
    named |= {f"{name}, crude model": value for name, value in second.items()}
    return named | {f"{name}, contrast": first[name] - second[name] for name in CONTRASTS}


def cohorts(everyone, options):
    """The rows of people drawn at random, and for a landmark table, whose each row is."""
    rng, person = np.random.default_rng(2), pd.factorize(everyone.id)[0]
    by_person, counts = np.argsort(person, kind="stable"), np.bincount(person)
    starts = counts.cumsum() - counts
    while True:
        drawn = rng.integers(len(counts), size=options.people)
        whose = np.arange(options.people).repeat(counts[drawn])
        own_row = np.arange(len(whose)) - whose.searchsorted(whose)
        yield by_person[starts[drawn[whose]] + own_row], whose if options.landmarks else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=2000)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--landmarks", action="store_true", help="give each person up to four yearly rows")
    options = parser.parse_args()

    everyone = landmark_table(1_000_000) if options.landmarks else nephrisk.simulate_cohort(2_000_000, seed=1)
    draws, columns = cohorts(everyone, options), {}
    for outcome, (time, status) in OUTCOMES.items():
        follow_up = FollowUp.checked(everyone[time], everyone[status])
        for horizon in HORIZONS:
            models = two_models(everyone, outcome, horizon)
            truth = with_contrasts(*(true_metrics(models[0], risks) for risks in models))
            covered, events = [], []
            for _ in range(options.cohorts):
                rows, person = next(draws)
                timeline = Timeline(replace(follow_up[rows], person=person))
                outcomes = timeline.at(horizon)
                if outcomes.events >= 5:  # with fewer, evaluate shows no figure
                    found = with_contrasts(*(score(outcomes, risks[rows[timeline.order]]) for risks in models))
                    intervals = {name: estimate.interval() for name, estimate in found.items()}
                    if outcomes.events < FEWEST_EVENTS_FOR_INTERVAL:  # nor these intervals
                        intervals = {k: each for k, each in intervals.items() if "ipa" not in k and "contrast" not in k}
                    covered.append({name: each.lower <= truth[name] <= each.upper for name, each in intervals.items()})
                    events.append(outcomes.events)
            columns[f"{outcome} {horizon}y"] = {
                "mean events": np.mean(events),
                **100 * pd.DataFrame(covered, dtype=float).mean(),
            }
    print(f"Coverage, %, over {options.cohorts:,} simulated cohorts of {options.people:,} people")
    print(pd.DataFrame(columns).round(1).to_string())


if __name__ == "__main__":
    main()
