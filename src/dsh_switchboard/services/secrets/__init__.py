"""The secret gate. A match is reported by its kind alone, and never repeated or logged."""

from dsh_switchboard.services.secrets.detection import kind_in, kinds_in, refusal, refuse_any

__all__ = ["kind_in", "kinds_in", "refusal", "refuse_any"]
