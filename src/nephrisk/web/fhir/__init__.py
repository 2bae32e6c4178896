"""A Model's inputs from a patient's FHIR R4 resources, and its risks as a RiskAssessment."""

from nephrisk.records.fhir.chart import IncompleteError, read_chart
from nephrisk.records.fhir.resources import Bundle
from nephrisk.web.fhir.assessment import ChartAssessment, assess
from nephrisk.web.fhir.output import operation_outcome, risk_assessment

__all__ = [
    "Bundle",
    "ChartAssessment",
    "IncompleteError",
    "assess",
    "operation_outcome",
    "read_chart",
    "risk_assessment",
]
