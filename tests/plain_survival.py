"""Slow, plain versions of the compiled kernels, written from the definitions."""

import math
from dataclasses import replace

import numpy as np

from nephrisk.stats.design import Design, Predictor
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData


def training_data(columns, time, status, learners, horizons=(1, 2), targets=1, levels=None, person=None):
    predictors = [Predictor(name, (levels or {}).get(name, ())) for name in columns]
    design = Design(predictors, {name: np.asarray(values, float) for name, values in columns.items()}, (), person)
    follow_up = replace(FollowUp.checked(time, status), person=person)
    return TrainingData(design, [PredictionTask(follow_up, np.array(horizons, float), targets)], learners)


def tied_people(seed, n, causes=2, per_year=4):
    """Two numbers and a category, with many tied times, some at 0."""
    random = np.random.default_rng(seed)
    columns = {"a": random.normal(size=n).round(1), "b": random.normal(size=n), "group": random.integers(2, size=n)}
    rates = [0.3 * np.exp(0.6 * columns["a"]), 0.3 * np.exp(-0.5 * columns["b"]), np.full(n, 0.2)][:causes]
    times = np.array([random.uniform(0, 6, n), *(random.exponential(1 / rate) for rate in rates)])
    return columns, np.round(times.min(axis=0) * per_year) / per_year, times.argmin(axis=0)


def efron(x, time, event, stratum, beta):
    """Gradient, information, and the baseline hazard's steps as (stratum, time, step)."""
    gradient, information, steps = np.zeros(len(beta)), np.zeros((len(beta), len(beta))), []
    relative = np.exp(x @ beta)
    for code, moment in sorted(set(zip(stratum[event], time[event], strict=True))):
        at_risk = (stratum == code) & (time >= moment)
        tied = at_risk & event & (time == moment)
        gradient += x[tied].sum(axis=0)
        for gone in range(tied.sum()):
            weights = relative * (at_risk - tied * gone / tied.sum())
            mean = weights @ x / weights.sum()
            gradient -= mean
            information += (x - mean).T * weights @ (x - mean) / weights.sum()
            steps.append((code, moment, 1 / weights.sum()))
    return gradient, information, steps


def cox(x, time, event, stratum, penalty=0):
    beta = np.zeros(x.shape[1])
    for _ in range(12):
        gradient, information, steps = efron(x, time, event, stratum, beta)
        beta = beta + np.linalg.solve(information + penalty * np.eye(len(beta)), gradient - penalty * beta)
    return beta, steps


def monthly_risks(hazards_by_month, months):
    """One person's risks by cause and horizon, from their hazards by month and cause."""
    survival, risks, kept = 1.0, np.zeros(len(hazards_by_month[0])), []
    for month, hazards in enumerate(hazards_by_month, 1):
        total = sum(hazards)
        if total:
            risks = risks + survival * np.array(hazards) / total * -math.expm1(-total)
            survival *= math.exp(-total)
        if month in months:
            kept.append(risks)
    return np.array(kept).T


def loo_bootstrap(risks_by_split, left_out_by_split, observed, weights):
    """Mean over horizons, of the mean over people ever left out, of their mean loss."""
    losses = {}
    for risks, left_out in zip(risks_by_split, left_out_by_split, strict=True):
        for position, person in enumerate(left_out):
            losses.setdefault(person, []).append(weights[:, person] * (observed[:, person] - risks[:, position]) ** 2)
    return np.mean([np.mean(each, axis=0) for each in losses.values()], axis=0).mean()
