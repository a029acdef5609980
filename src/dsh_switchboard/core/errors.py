"""The exceptions for the two ways in which a call is expected to fail."""

from collections.abc import Callable


class SwitchboardError(Exception):
    """An expected failure.

    `reason` is a stable code, `message` says what to do next, and `details` become further keys
    of the failure receipt, in camelCase.
    """

    def __init__(self, reason: str, message: str, /, **details: object) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.details = details

    @property
    def is_store_failure(self) -> bool:
        return self.reason.startswith("store-")


class Refusal(SwitchboardError):
    """A failure in which what was asked for did not happen."""


class OutcomeUnknown(SwitchboardError):
    """A failure in which what was asked for may have happened, wholly or in part.

    Whoever catches this must find out what happened before trying again.
    """


def refusal_of(rule: Callable[[], object]) -> str | None:
    """Return the message with which a rule refuses, or None if it does not."""
    try:
        rule()
    except Refusal as refusal:
        if refusal.is_store_failure:
            raise
        return refusal.message
    return None
