# For editors and type checkers, which can't follow the lazy exports.
from nephrisk.api.cohort import cohort as cohort
from nephrisk.api.demo import demo as demo
from nephrisk.api.describe import describe as describe
from nephrisk.api.evaluate import evaluate as evaluate
from nephrisk.api.evaluate import recalibrate as recalibrate
from nephrisk.api.hyperkalemia import hyperkalemia as hyperkalemia
from nephrisk.api.monitor import monitor as monitor
from nephrisk.api.panel import panel as panel
from nephrisk.api.predict import models as models
from nephrisk.api.predict import predict as predict
from nephrisk.api.predict import predict_one as predict_one
from nephrisk.api.simulate import simulate_claims as simulate_claims
from nephrisk.api.simulate import simulate_cohort as simulate_cohort
from nephrisk.api.simulate import simulate_records as simulate_records
from nephrisk.api.simulate import simulate_trial as simulate_trial
from nephrisk.api.simulate import synthetic_copy as synthetic_copy
from nephrisk.api.train import train as train
from nephrisk.api.web import calculator as calculator
from nephrisk.api.web import serve as serve
from nephrisk.api.woodpecker import woodpecker as woodpecker
from nephrisk.api.worklist import worklist as worklist
from nephrisk.cohorts.landmarks import landmarks as landmarks
from nephrisk.errors import InputError as InputError
from nephrisk.model import Model as Model
from nephrisk.model import load_model as load_model
from nephrisk.stats.scoring import brier_score as brier_score
from nephrisk.stats.superlearner.estimator import SuperLearner as SuperLearner
from nephrisk.stats.survival.curves import aalen_johansen as aalen_johansen
from nephrisk.stats.survival.curves import kaplan_meier as kaplan_meier
from nephrisk.stats.survival.estimators import CauseSpecificCox as CauseSpecificCox
from nephrisk.stats.survival.estimators import CompetingRisksForest as CompetingRisksForest

__version__: str
