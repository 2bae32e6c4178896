"""Locally trained, tested risk models for people with chronic kidney disease.

Each command is a function of the same name, such as `cohort`, `train`, `evaluate`, `predict` and `worklist`. A study's
result has the `model`, exact tables as attributes, `tables()` with small counts hidden, and `figures()`. A notebook
shows it as its report's first page. Mistakes in the input raise `InputError`, and notices go to the `nephrisk` logger.

For any survival data there are `SuperLearner`, `CauseSpecificCox`, `CompetingRisksForest`, `landmarks`, `brier_score`,
`kaplan_meier` and `aalen_johansen`. `kaplan_meier` returns survival, which falls from 1. `aalen_johansen` and every
model return risk, which rises from 0.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that scoring one patient loads neither the compiler nor the query engines.
_HOMES = {
    "CauseSpecificCox": "stats.survival.estimators",
    "CompetingRisksForest": "stats.survival.estimators",
    "InputError": "errors",
    "Model": "model",
    "SuperLearner": "stats.superlearner.estimator",
    "aalen_johansen": "stats.survival.curves",
    "brier_score": "stats.scoring",
    "calculator": "api.web",
    "cohort": "api.cohort",
    "demo": "api.demo",
    "describe": "api.describe",
    "evaluate": "api.evaluate",
    "hyperkalemia": "api.hyperkalemia",
    "kaplan_meier": "stats.survival.curves",
    "landmarks": "cohorts.landmarks",
    "load_model": "model",
    "models": "api.predict",
    "monitor": "api.monitor",
    "panel": "api.panel",
    "predict": "api.predict",
    "predict_one": "api.predict",
    "recalibrate": "api.evaluate",
    "serve": "api.web",
    "simulate_claims": "api.simulate",
    "simulate_cohort": "api.simulate",
    "simulate_records": "api.simulate",
    "simulate_trial": "api.simulate",
    "synthetic_copy": "api.simulate",
    "train": "api.train",
    "woodpecker": "api.woodpecker",
    "worklist": "api.worklist",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nephrisk' has no attribute {name!r}")
    return getattr(import_module(f"nephrisk.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
