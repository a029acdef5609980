"""The results of single tests: arranging for a check's runners to give them, and reading them."""

from dsh_switchboard.services.checks.results.outcomes import Outcome, Test, Tests

__all__ = ["Outcome", "Test", "Tests"]
