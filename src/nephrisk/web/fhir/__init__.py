"""A Model's inputs from a patient's FHIR R4 resources, and its risks as a RiskAssessment."""

from nephrisk.web.fhir.assessment import ChartAssessment, assess, unreadable_inputs
from nephrisk.web.fhir.chart import Chart, IncompleteError, read_chart
from nephrisk.web.fhir.output import operation_outcome, risk_assessment
from nephrisk.web.fhir.resources import Bundle

__all__ = [
    "Bundle",
    "Chart",
    "ChartAssessment",
    "IncompleteError",
    "assess",
    "operation_outcome",
    "read_chart",
    "risk_assessment",
    "unreadable_inputs",
]
