"""Operands, the float64 reference, timers and the objective of every tuner. Internal."""
