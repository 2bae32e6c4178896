"""Kidney equations, units, stages and code lists. No statistics and no user files."""
