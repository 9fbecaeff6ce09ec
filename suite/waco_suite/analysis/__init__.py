"""Statistics over stored runs. Internal."""
