"""The cost model in torch, and how it is fitted. Internal; all but `examples` needs the `train` extra."""
