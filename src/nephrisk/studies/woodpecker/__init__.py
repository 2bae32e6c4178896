"""A score from published ratios, adapted to a population that has no outcome data."""
