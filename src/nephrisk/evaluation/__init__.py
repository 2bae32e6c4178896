"""Any Model on any cohort, as tables; baseline tables; recalibration."""
