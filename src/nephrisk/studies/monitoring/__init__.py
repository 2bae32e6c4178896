"""Whether a Model still holds, in the calendar time after its data end."""
