"""Choosing among a library of learners by the leave-one-out bootstrap."""
