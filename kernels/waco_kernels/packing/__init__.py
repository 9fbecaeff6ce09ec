"""The sparse operand, and its arrays under a schedule. Internal."""
