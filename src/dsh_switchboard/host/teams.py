"""The host's teams."""

from typing import Protocol


class Teams(Protocol):
    pass
