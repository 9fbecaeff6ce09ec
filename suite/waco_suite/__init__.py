"""The benchmark harness behind the `waco` command. Internal: only commands and stored formats are public."""
