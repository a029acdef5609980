"""Where Switchboard keeps the copies of repositories that teams work in.

They lie outside the person's checkout, so that no search upward from a copy finds the person's
files and no `git clean` of theirs reaches a copy. They lie outside Switchboard's home too, which
no session may read.
"""

from pathlib import Path

from platformdirs import user_data_path

_COPIES = "copies"
_PEER_COPIES = "peer-copies"


def data_directory() -> Path:
    """Return Switchboard's folder in the user's data directory, with its links resolved."""
    return user_data_path("dsh-switchboard", appauthor=False).resolve()


def copies_directory() -> Path:
    """Return the folder that holds the pool, or folder of copies, of each isolated team."""
    return data_directory() / _COPIES


def caches_directory() -> Path:
    """Return the folder that holds each project's package caches."""
    return data_directory() / "caches"


def peer_copies_directory() -> Path:
    """Return the folder for the copies in which Claude Code, Codex and other peers work.

    A client can only be given access to a fixed folder, ahead of time. This one is apart from the
    pools, so that such access never covers a copy in which work is checked, reviewed or merged.
    """
    return data_directory() / _PEER_COPIES


def peer_copies_beside(pool: Path) -> Path:
    """Return where the peers of a team work: `peer-copies/NAME` for the pool `copies/NAME`.

    If the pool lies anywhere else, the peers work in the pool itself.
    """
    is_in_data_directory = pool.parent.name == _COPIES
    return pool.parent.with_name(_PEER_COPIES) / pool.name if is_in_data_directory else pool
