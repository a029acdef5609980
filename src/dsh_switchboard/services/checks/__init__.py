"""Checks: the conditions that work must meet, running them, and their results.

A check is a command that must pass, or a claim about a file or a commit. `verification` looks at
such claims, and also serves the `verify_claim` tool. Nothing here knows of teams or branches.
"""
