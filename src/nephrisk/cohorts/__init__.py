"""Tables of people with kidney disease, from their histories: at entry, or on any day."""
