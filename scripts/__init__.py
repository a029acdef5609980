"""Writes the files that are generated from the source. `make generate` runs it."""
