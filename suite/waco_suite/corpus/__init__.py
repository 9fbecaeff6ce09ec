"""Where patterns come from: files, folders and generated suites. Internal."""
