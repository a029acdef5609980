"""Lists every text that needs a translation, so that a test can check the catalogue for it.

Most texts are written inside `_()`. The rest are words that reach `_()` in a variable, such as a
task's status, and are collected here from their types.
"""

import ast
import re
from pathlib import Path
from typing import get_args

from babel.messages.extract import extract_from_dir

import dsh_switchboard
from dsh_switchboard.admin.overview.reading import State
from dsh_switchboard.core.clock import Period
from dsh_switchboard.core.tools import Role
from dsh_switchboard.features.lessons import records as lessons
from dsh_switchboard.features.teams.diagnosis.causes import Code, TeamState
from dsh_switchboard.features.teams.diagnosis.task_states import Word
from dsh_switchboard.features.teams.runs import Ending
from dsh_switchboard.features.teams.tasks import Status
from dsh_switchboard.features.teams.tasks.history import Event
from dsh_switchboard.host.holds import Finishing
from dsh_switchboard.services.approvals.approvals import Place
from dsh_switchboard.services.mail import message
from dsh_switchboard.services.money.caps import Scope

SOURCE = Path(dsh_switchboard.__file__).parent
_KINDS = (
    State,
    Period,
    Role,
    lessons.Status,
    Code,
    TeamState,
    Status,
    Event,
    Ending,
    Finishing,
    Place,
    message.Status,
    Scope,
    Word,
)
_BADGES = "stalled succeeded enabled disabled loaded awaiting-approval added archived gone"
_LESSON_PARTS = "when worked why what impact"
_ANSWERS = "allowed denied retracted revoked"
# A table in the terminal translates its columns' keys for its headings.
_COLUMNS = (
    "action, actor, age, asks to, assignee, at, by, cache read, cache write, captain, commit, "
    "cost, createdAt, description, detail, dir, domain, enabled, from, id, input, lastWords, left, "
    "limit, machine, name, note, on, output, owner, paths, per, preview, problem, profile, "
    "project, reason, role, score, sentAt, sessionId, since, source, spent, stale, state, "
    "stateCode, status, summary, tasks, title, to, to go on, tokens, unread, waitingFor, who"
)
# These are what `db prune` and `import` count.
_COUNTED = (
    "domain states, domains, ended teams, lessons, messages, plugins, records of single requests, "
    "sent notifications, sessions that are gone, settled approvals, skills, teams"
)
# This finds the action's name in a call that writes to the audit log, which the board translates.
_AUDIT_CALLS = r"audit\.record|_audit|_record|_record_verdict|_after_change|note|log"
_AUDITED = re.compile(rf'(?:{_AUDIT_CALLS})\((?:[\w.]+,\s*){{0,3}}"([a-z ]+)"')


def _marked_in(source):
    """Yield each literal text inside `_()`. Babel's own extractor misses a call in an f-string."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name("_"), args=[ast.Constant(str(text))]):
                yield text


def current():
    sources = [path.read_text("utf-8") for path in SOURCE.rglob("*.py")]
    templates = extract_from_dir(
        SOURCE, [("**.html", "jinja2.ext:babel_extract")], keywords={"_": None}
    )
    marked = {found[2] for found in templates}
    marked |= {text for source in sources for text in _marked_in(source)}
    audited = {word for source in sources for word in _AUDITED.findall(source)}
    words = {word for kind in _KINDS for word in get_args(kind)}
    others = {
        *f"{_BADGES} {_LESSON_PARTS} {_ANSWERS}".split(),
        *f"{_COLUMNS}, {_COUNTED}".split(", "),
        "built in",
        "open question",
        "disabled skill",
        "enabled skill",
    }
    return (marked | audited | words | others) - {None}
