"""Running a check, and reading its result."""
