"""Fitting the shipped models to this machine."""
