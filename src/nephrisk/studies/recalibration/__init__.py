"""Fitting any Model to a local cohort."""
