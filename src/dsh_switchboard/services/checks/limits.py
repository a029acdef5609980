"""The limits of checks. They are apart from `definitions`, which is slow to import."""

from collections.abc import Sequence

from dsh_switchboard.core.language import _

CHECKS_LIMIT = 20
TARGET_LIMIT_BYTES = 4096
WINDOW_LIMIT = 32
"""The most runs of a branch's checks that go on at once."""


def problem_with_commands(commands: Sequence[str]) -> str | None:
    """Return why these commands cannot be the checks of one task or one team, if they cannot."""
    if len(commands) > CHECKS_LIMIT:
        return _(
            "there can be at most {limit} checks. Join some with && or in a script",
            limit=CHECKS_LIMIT,
        )
    if any(len(each.encode()) > TARGET_LIMIT_BYTES for each in commands):
        return _(
            "a command can have at most {limit} bytes. Put it in a script",
            limit=f"{TARGET_LIMIT_BYTES:,}",
        )
    return None
