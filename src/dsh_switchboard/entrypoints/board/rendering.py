"""Turns a view's data into HTML with its Jinja template, and shows sessions by name."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.controls import only_mail_is_held, subject_of
from dsh_switchboard.core import language
from dsh_switchboard.core.clock import duration, exact_duration, local
from dsh_switchboard.core.ids import PERSON, SWITCHBOARD, short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import dollars
from dsh_switchboard.core.text import one_line, printable, shorten
from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import confirmation
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

STATIC = Path(__file__).with_name("static")
# This matches a UUID, with or without `session-` ahead of it, unless it is part of a path or word.
_SESSION_ID = re.compile(r"(?<![/\w-])(?:session-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def name_of(tx: Transaction, session_id: str) -> str:
    """Return what the board calls a session, the person or Switchboard itself."""
    if session_id in (PERSON, SWITCHBOARD):
        return _("You") if session_id == PERSON else "Switchboard"
    session = roster.find(tx, session_id)
    return one_line(session.name, 120) if session else short_id(session_id)


def in_plain_words(tx: Transaction, text: str) -> str:
    """Replace each session id in a text with its title and short id.

    A leading `global *`, which is the scope and key of a global pause, becomes "everything".
    """

    def titled(found: re.Match[str]) -> str:
        session = roster.find(tx, found[0])
        if not (session and session.title):
            return found[0]
        # Where the text reads `Title (id)`, the title is there already and only the id changes.
        is_beside_title = found.string[: found.start()].endswith(" (")
        short = short_id(found[0])
        return short if is_beside_title else f"{name_of(tx, found[0])} ({short})"

    return _SESSION_ID.sub(titled, re.sub(r"^global \*", _("everything"), text))


def _as_diff(text: str) -> Markup:
    """Mark up a diff's added and removed lines, and the start of each hunk."""
    looks = {"+": "added", "-": "removed", "@": "hunk"}
    lines = (
        f'<span class="{looks[line[0]]}">{line}</span>' if line[:1] in looks else line
        for line in str(escape(text)).split("\n")
    )
    return Markup("\n".join(lines))


def _environment(prepare: Callable[[str], str]) -> Environment:
    """Return the templates, which put every text through `prepare` before they show it."""

    def for_output(value: object) -> object:
        """Prepare a value for output. None becomes nothing."""
        if value is None:
            return ""
        # Escaping only stops markup. This also stops the characters that reverse text's direction.
        # Jinja's `Markup`, a subclass of `str`, must stay as it is, or it would be escaped again.
        return printable(prepare(value)) if type(value) is str else value

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=for_output,
    )
    templates.filters |= {
        "local": lambda at: local(at).strftime("%Y-%m-%d %H:%M:%S"),
        "local_iso": lambda at: datetime.fromisoformat(at).astimezone().strftime("%m-%d %H:%M:%S"),
        "length_of_time": exact_duration,
        "short_id": short_id,
        "shorten": shorten,
        "number": "{:,}".format,
        "money": cost.in_words,
        "dollars": dollars,
        "diff": lambda text: _as_diff(printable(prepare(text))),
    }
    templates.globals["_"] = _
    return templates


@cache
def _templates() -> Environment:
    return _environment(str)


def render_export(context: Context, prepare: Callable[[str], str]) -> str:
    """Fill the template of a run's own file, which has the style sheet in it."""
    style = Markup((STATIC / "board.css").read_text(encoding="utf-8"))
    template = _environment(prepare).get_template("export.html")
    return template.render(style=style, lang=language.current(), is_export=True, **context)


def render(tx: Transaction, view: str, query: Query, revision: int, context: Context) -> str:
    """Fill a view's template with its `context`, and with the values that every page needs.

    The context may name another `template`. `revision` is the store's newest change, after which
    the page asks for its next update.
    """
    reached_caps = sum(cap.is_reached for cap in caps.everything(tx))
    return (
        _templates()
        .get_template(f"{context.get('template', view)}.html")
        .render(
            view=view,
            is_export=False,
            query=query,
            lang=language.current(),
            revision=revision,
            in_force=Pauses(tx),
            answers_due=len(approvals.pending(tx)) + reached_caps,
            paused_note=only_mail_is_held(),
            subject_of=partial(subject_of, tx),
            unconfirmed=partial(confirmation.unconfirmed, tx),
            is_stopped_run=cache(lambda id_: Snapshot(tx, teams.get(tx, id_)).is_stopped_run),
            age=lambda at: duration(tx.now - at),
            name_of=cache(partial(name_of, tx)),
            plain=partial(in_plain_words, tx),
            **context,
        )
    )
