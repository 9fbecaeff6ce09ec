"""Stored runs and samples, and where they were made. Internal, but the formats are public."""
