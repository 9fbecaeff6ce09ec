"""From a schedule to a loop tree of vector operations. Internal."""
