"""Cohorts side by side, before any model: Table 1, rates of events, and observed risks by stage."""
