"""The modes tools."""

from dsh_switchboard.services.hub import Feature

FEATURE = Feature("modes")
