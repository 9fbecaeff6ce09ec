"""What a benchmark can race: the labels of `--ops`, plug-ins, and the two that are shipped."""
