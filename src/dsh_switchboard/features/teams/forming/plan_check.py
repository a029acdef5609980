"""Checking the tasks of a new team before anything is started, stored or asked of the person."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dsh_switchboard.core.dispatcher import failure
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import fold, one_line, shorten
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams.forming.recruiting import Recruit
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.tasks import NOBODY, rules
from dsh_switchboard.features.teams.tools.planning import NewTask
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.store import Transaction

_MISTAKES_NAMED = 10


def intended_members(
    tx: Transaction, captain: SessionId, recruits: Sequence[Recruit]
) -> dict[str, Member]:
    """The members that the call asks for, by key. They serve only to look names up.

    One that then fails to start can be added again, so a task may name it all the same.
    """
    named = [(CAPTAIN, CAPTAIN, captain)]
    for recruit in recruits:
        session = SessionId("")
        if recruit.session_id:
            with suppress(Refusal):  # The member's own result reports a wrong address.
                session = addresses.resolve(tx, recruit.session_id).session.id
        named.append((recruit.member_id, recruit.role, session))
    found: dict[str, Member] = {}
    for name, role, session in named:
        member = Member(
            team="",
            key=fold(name),
            name=name,
            session=session,
            kind="spawned",
            role=role,
            created_at=tx.now,
        )
        found.setdefault(member.key, member)
    return found


def require_sound(intended: dict[str, Member], planned: Sequence[NewTask]) -> None:
    """Refuse the whole call if any task is wrong, and name each one that is.

    A team that started without that task would later report that all its work is done.
    """
    mistakes: list[dict[str, Any]] = []
    for number, new in enumerate(planned, 1):
        try:
            _check(intended, new, number)
        except Refusal as refusal:
            mistakes.append(failure(refusal) | {"taskId": f"t{number}", "title": new.title})
    if not mistakes:
        return
    lines = [
        f"{each['taskId']} ({one_line(each['title'], 60)}): {each['error']}"
        for each in mistakes[:_MISTAKES_NAMED]
    ]
    if more := len(mistakes) - len(lines):
        lines.append(f"taskResults has {more} more.")
    message = f"No team was created. Correct this, and repeat the whole call. {' '.join(lines)}"
    raise Refusal(mistakes[0]["reason"], message, task_results=mistakes)


def _check(intended: dict[str, Member], new: NewTask, number: int) -> None:
    assignee = members.named(intended, new.assignee).key if new.assignee else NOBODY
    reviewer = members.named(intended, new.reviewer).key if new.reviewer else None
    rules.require_not_reviewer(reviewer, assignee)
    for needed in new.dependencies:
        match = re.fullmatch(r"t?([0-9]{1,9})", fold(needed))
        if not (match and 0 < int(match[1]) < number):
            raise Refusal(
                "unknown-task",
                f"It depends on {shorten(needed, 80)!r}, which is not a task before it in the "
                "list. Tasks are named t1, t2 and so on, by their place.",
            )
