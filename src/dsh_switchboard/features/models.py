"""The models tools."""

from dsh_switchboard.services.hub import Feature

FEATURE = Feature("models")
