"""Simulated cohorts and health records with known true risks, and synthetic copies of real cohorts."""
