"""Regression of yes/no outcomes."""
