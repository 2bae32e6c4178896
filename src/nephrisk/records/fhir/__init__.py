"""FHIR R4 resources as a History."""
