"""The host's plugins."""

from typing import Protocol


class Plugins(Protocol):
    pass
