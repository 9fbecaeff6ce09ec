"""A whole benchmark as its user words it: in flags, in a TOML file or in Python."""
