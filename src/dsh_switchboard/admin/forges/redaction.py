"""Takes out of a text what must not leave the machine: secrets, the board's link, local paths."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import well_formed, without_escape_codes
from dsh_switchboard.services import secrets
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.workspaces.surroundings import SECRET_NAME

SCANNED_CHARACTERS = 20_000
"""A text is cut to this length."""
_SHORTEST_SECRET = 12
_LOCAL_LINK = re.compile(r"https?://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?/?\S*[?#]\S+")


def redacted(texts: Collection[str], branch: Branch | None) -> dict[str, str]:
    """Return the form in which each of the texts may be published."""
    hidden = _replacements(branch)
    cleaned = {}
    for text in texts:
        plain = without_escape_codes(well_formed(text[:SCANNED_CHARACTERS]))
        for pattern, replacement in hidden:
            plain = pattern.sub(replacement, plain)
        cleaned[text] = plain
    kinds = secrets.kinds_in(list(cleaned.values()))
    return {
        text: _("(Left out, since it seems to hold a secret: {kind}.)", kind=kind)
        if kind
        else plain
        for (text, plain), kind in zip(cleaned.items(), kinds, strict=True)
    }


def _replacements(branch: Branch | None) -> list[tuple[re.Pattern[str], str]]:
    values = [
        value
        for name, value in os.environ.items()
        if SECRET_NAME.search(name) and not name.startswith(("DSH_", "GIT_CONFIG_KEY"))
    ]
    found = [(_LOCAL_LINK, "(a local link)")]
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            found.append((re.compile(re.escape(value)), "(a secret)"))
    folders = {str(Path.home()): "~"}
    if branch:
        folders |= {branch.repository.top: ".", branch.pool: "(copies)"}
        if branch.guard.holdout:
            folders[branch.guard.holdout] = "(held-back tests)"
        copy = re.escape(branch.pool) + r"[/\\][^/\\\s]+[/\\](?:work|review|merge)\b"
        found.append((re.compile(copy), "."))
    for folder in sorted(folders, key=len, reverse=True):
        if Path(folder).name:  # A home may be the root folder.
            found.append((re.compile(rf"(?<!\w){re.escape(folder)}(?![\w-])"), folders[folder]))
    return found
