"""The archive tools."""

from dsh_switchboard.services.hub import Feature

FEATURE = Feature("archive")
