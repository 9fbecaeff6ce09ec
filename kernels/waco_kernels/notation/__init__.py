"""Expressions with one sparse operand, and the problems made of them. Internal."""
