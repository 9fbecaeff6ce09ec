"""Schedules, their text and rules, and the space that tuners search. Internal."""
