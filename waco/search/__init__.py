"""Finding a fast schedule: the walk, the finalists, and the survey. Internal."""
