"""Which domain each file of a project belongs to."""
