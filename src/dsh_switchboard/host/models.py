"""The host's models."""

from typing import Protocol


class Models(Protocol):
    pass
