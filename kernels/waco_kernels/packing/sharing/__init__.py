"""Rows as sums that they share, for `values=shared`."""
