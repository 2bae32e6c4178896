"""Time-to-event estimates: curves, Cox models and forests."""
