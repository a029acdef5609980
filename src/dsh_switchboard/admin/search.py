"""Finds mail, sessions and entries of the audit log by whatever the board shows of them.

Each word of a search must be somewhere in the row: in a text, in a session's title or id, or in a
word such as a status, in either language. Each function returns one SQL condition for each word.
"""

from collections.abc import Iterable
from typing import Any, get_args

from sqlalchemy import ColumnElement, Select, false, or_, select

from dsh_switchboard.core.ids import PERSON, SHORT_PREFIX
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.tools import Role
from dsh_switchboard.services.mail.message import Status
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.authority import audit
from dsh_switchboard.store.tables.mail import messages
from dsh_switchboard.store.tables.sessions import sessions

Condition = ColumnElement[bool]

_WORDS_AT_MOST = 12
# A row sets its parts off with these, and they come along when the person copies from it.
_SEPARATORS = "·→()…,:;"
# In an entry's details, a title finds only this many of the sessions that have it.
_SESSIONS_IN_DETAILS = 200


def words_in(text: str) -> list[str]:
    words = (each.strip(_SEPARATORS) for each in text.split())
    return [word for word in words if word][:_WORDS_AT_MOST]


def _in_text(word: str, *columns: ColumnElement[Any]) -> Condition:
    # A short id is shown for a whole one, and only its digits are a part of that.
    forms = {word, fold(word), fold(word).removeprefix(SHORT_PREFIX) or word}
    return or_(*(column.icontains(form, autoescape=True) for column in columns for form in forms))


def _among(word: str, column: ColumnElement[Any], values: Iterable[str]) -> Condition:
    return column.in_([each for each in values if fold(word) in fold(f"{each} {_(each)}")])


def _sessions_called(word: str) -> Select[Any]:
    return select(sessions.c.id).where(sessions.c.search_text.contains(fold(word), autoescape=True))


def _is_called(word: str, column: ColumnElement[Any]) -> Condition:
    is_the_person = column == PERSON if fold(word) == fold(_("You")) else false()
    return or_(column.in_(_sessions_called(word)), _in_text(word, column), is_the_person)


def in_mail(text: str) -> list[Condition]:
    mail = messages.c
    return [
        or_(
            _among(word, mail.status, get_args(Status)),
            _is_called(word, mail.sender),
            _is_called(word, mail.recipient),
            _in_text(word, mail.id, mail.domain, mail.reason, mail.body),
        )
        for word in words_in(text)
    ]


def in_sessions(text: str) -> list[Condition]:
    row = sessions.c
    return [
        _in_text(word, row.search_text, row.project, row.machine)
        | _among(word, row.role, get_args(Role))
        for word in words_in(text)
    ]


def in_audit_log(tx: Transaction, text: str) -> list[Condition]:
    words = words_in(text)
    actions = list(tx.execute(select(audit.c.action).distinct()).scalars()) if words else []

    def shows(word: str) -> Condition:
        latest = _sessions_called(word).order_by(sessions.c.active_at.desc())
        in_details = list(tx.execute(latest.limit(_SESSIONS_IN_DETAILS)).scalars())
        if fold(word) in fold(_("everything")):
            in_details.append("global *")
        return or_(
            _among(word, audit.c.action, actions),
            _is_called(word, audit.c.actor),
            _in_text(word, audit.c.detail),
            *(audit.c.detail.contains(each, autoescape=True) for each in in_details),
        )

    return [shows(word) for word in words]
