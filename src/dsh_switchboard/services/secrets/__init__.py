"""Finds passwords, keys and tokens in text, so that the text can be refused before it is stored.

A find is reported by its kind alone, such as "AWS key", and is never repeated or logged.
"""

from dsh_switchboard.services.secrets.detection import kind_in, kinds_in, refusal, refuse_any

__all__ = ["kind_in", "kinds_in", "refusal", "refuse_any"]
