"""The host's agents."""

from typing import Protocol


class Agents(Protocol):
    pass
