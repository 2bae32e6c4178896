"""From many candidate biomarkers to a small score with three risk tiers."""
