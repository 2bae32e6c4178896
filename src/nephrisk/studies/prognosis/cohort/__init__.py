"""The cohort of people with newly documented stage G3b or G4 disease, from their records."""

from nephrisk.studies.prognosis.cohort.building import BuiltCohort, build_cohort

__all__ = ["BuiltCohort", "build_cohort"]
