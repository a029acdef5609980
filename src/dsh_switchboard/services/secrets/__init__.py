"""Finds passwords, keys and tokens in text, so that the text can be refused before it is stored.

A find is reported by its kind alone, such as "AWS key", and is never repeated or logged.
"""

from dsh_switchboard.services.secrets.detection import kind_in, kinds_in, refusal, refuse_any
from dsh_switchboard.services.secrets.files import Find, Reading, finds_in

__all__ = ["Find", "Reading", "finds_in", "kind_in", "kinds_in", "refusal", "refuse_any"]
