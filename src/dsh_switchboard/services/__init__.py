"""The logic that the features, the person's commands and the board share.

Each package is one of the product's nouns. `pyproject.toml` lists them in layers, and
a service imports only those below it. No service reads the teams' tables.
"""
