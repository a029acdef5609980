"""The host's skills."""

from typing import Protocol


class Skills(Protocol):
    pass
