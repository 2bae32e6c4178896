"""Arrays in, arrays out, and nothing about kidneys."""
