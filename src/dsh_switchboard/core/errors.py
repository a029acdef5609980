"""The one exception for an expected no."""


class Refusal(Exception):
    """An expected failure.

    `reason` is a stable code, `message` says what to do next, and `details` become further keys
    of the failure receipt, in camelCase.
    """

    def __init__(self, reason: str, message: str, /, **details: object) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.details = details
