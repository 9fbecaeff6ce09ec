"""Fitting the cost model. Internal; all but `examples` and `adapting` need the `train` extra."""
