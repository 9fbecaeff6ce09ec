"""Lets `python -m waco_suite.cli` stand in for `waco`."""

from waco_suite.cli import main

main()
