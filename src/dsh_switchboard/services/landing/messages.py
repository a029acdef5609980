"""The message of the commit with which a change lands."""

import re
import textwrap

from dsh_switchboard.core.forge_text import inert
from dsh_switchboard.core.text import (
    as_title,
    printable,
    shorten_between_words,
    without_escape_codes,
)
from dsh_switchboard.services import secrets
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.changes import Change

LABEL = "Commit message:"
"""What starts the line in which an author proposes the subject."""

_SUBJECT_CHARACTERS = 160
_BODY_CHARACTERS = 2000
_WIDTH = 72
# Models dress the label and the subject in Markdown, and may put the subject on the next line.
_PROPOSAL = re.compile(
    r"^[ \t>*_#`-]{0,8}commit[ _-](?:message|subject)[*_ ]{0,4}[:：][*_]{0,2}"
    r"\s{0,20}(?P<fence>```\w*\n)?(?P<subject>.+)",
    re.IGNORECASE | re.MULTILINE,
)
_QUOTED = re.compile(r"(\*\*|[`\"'])((?:(?!\1).)+)\1")


def _split(account: str) -> tuple[str, str]:
    """Return the subject that an account proposes last, or an empty one, and the rest of it."""
    proposals = list(_PROPOSAL.finditer(account))
    if not proposals:
        return "", account
    found = proposals[-1]
    subject, after = found["subject"].strip(), account[found.end() :]
    if found["fence"]:
        after = after.replace("\n```", "", 1)
    quoted = _QUOTED.fullmatch(subject)
    rest = f"{account[: found.start()].rstrip()}\n\n{after.strip()}"
    return quoted[2] if quoted else subject, rest


def _wrapped(text: str) -> str:
    """Break a text's long lines, which many projects' hooks refuse."""
    lines = (
        textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for line in text.split("\n")
    )
    return "\n".join(lines)


def of_merge(branch: Branch) -> str:
    return inert(f"Merge branch '{branch.upstream.name}' into {branch.name}")


async def compose(change: Change, branch: Branch) -> str:
    """Return the message that an author's account of its change gives."""
    account = printable(without_escape_codes(change.summary.replace("\r\n", "\n")))
    subject, body = _split(account)
    subject = as_title(subject, _SUBJECT_CHARACTERS)
    body = shorten_between_words(body.strip(), _BODY_CHARACTERS)
    if await secrets.kind_in(f"{subject}\n{body}"):
        subject, body = "", "The author's account is left out, since it seems to hold a secret."
    if change.merges and not subject:
        subject = of_merge(branch)
    elif not subject:
        title = as_title(without_escape_codes(change.title), _SUBJECT_CHARACTERS)
        if await secrets.kind_in(title):
            title = "Do a task whose title seems to hold a secret"
        subject = f"{title} ({change.id})"
    parts = (subject, _wrapped(body), change.trailers)
    return inert("\n\n".join(part for part in parts if part) + "\n")


def tidied(message: str) -> str:
    """Take out the spare white space that `git commit` would."""
    lines = "\n".join(line.rstrip() for line in message.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n") + "\n"


def with_paragraph(message: str, paragraph: str) -> str:
    """Put a paragraph right below a message's subject."""
    subject, _, rest = message.strip().partition("\n\n")
    return "\n\n".join(part for part in (subject, inert(paragraph), rest) if part) + "\n"
