"""Giving an isolated team's members the files of a plan, which need not be committed.

A member cannot see the person's checkout. So the plan, its sibling files and each task that is too
long for a prompt are copied into a folder beside the copies, which members can read and not write.
"""

import shutil
from pathlib import Path

from dsh_switchboard.core.arguments import BODY_LIMIT_BYTES
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.plans import Plan

# Of a text that is too long for a prompt, the prompt has this many characters.
_OPENING_CHARACTERS = 8000


def folder_of(branch: Branch) -> Path:
    return Path(branch.pool, "plan")


def _is_too_long(text: str) -> bool:
    return len(text) > BODY_LIMIT_BYTES or len(text.encode()) > BODY_LIMIT_BYTES


def _file_for(branch: Branch, text: str) -> Path:
    return folder_of(branch) / f"text-{digest(text)[:12]}.md"


def _copy_of(branch: Branch, plan: Plan) -> Path:
    return folder_of(branch) / (plan.path.name if plan.path else "PLAN.md")


def write(branch: Branch, plan: Plan) -> None:
    """Put a plan's files where members can read them, in place of any earlier versions."""
    write_file(_copy_of(branch, plan), plan.text)
    for text in (plan.prose, *(task.description for task in plan.tasks if not task.done)):
        if _is_too_long(text):
            write_file(_file_for(branch, text), text)
    for sibling in plan.siblings:
        try:
            shutil.copyfile(sibling, folder_of(branch) / sibling.name)
        except OSError as error:
            message = _(
                "{path} cannot be copied for the agents: {why}.", path=sibling, why=error.strerror
            )
            raise Refusal("write-failed", message) from error


def for_prompt(branch: Branch, text: str) -> str:
    """Return a plan's prose or a task's description or, if it is long, its start and its file."""
    if not _is_too_long(text):
        return text
    opening = text[:_OPENING_CHARACTERS]
    return f"{opening}…\n\nThat is only the start. Read all of it in {_file_for(branch, text)}."


def briefing(branch: Branch, plan: Plan) -> str:
    """Return what every member is told about a plan: its prose, and where its files are."""
    places = f"The whole plan is in {_copy_of(branch, plan)}."
    if plan.siblings:
        names = ", ".join(each.name for each in plan.siblings)
        places += f" Beside it are documents that belong to it: {names}."
    return f"{for_prompt(branch, plan.prose)}\n\n{places}".strip()
