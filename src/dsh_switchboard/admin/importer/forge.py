"""Imports dsh-forge's mail, teams, skills, injected plugins and lessons from a dsh home."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dsh_switchboard.admin.importer import mail, teams
from dsh_switchboard.admin.importer.reading import Count, Id, Item, Moment, Reader, Record, shaped
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.lessons import records
from dsh_switchboard.features.plugins import registry
from dsh_switchboard.features.skills import front_matter, library
from dsh_switchboard.host.skills import Skill
from dsh_switchboard.services import secrets
from dsh_switchboard.services.mail.message import Channel
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

# This is the earliest time that is not 0, which would read as "has not happened".
_UNKNOWN_TIME = 1


class StorageFile(Record):
    """A file in dsh's `storages/`, which holds tables of raw records by key."""

    tables: dict[str, dict[str, Any]]


class Registry(Record):
    """One of dsh-forge's `registry.json` files. Each uses one of the three lists."""

    version: Literal[1, "1"] = 1
    skills: list[Any] = []
    plugins: list[Any] = []
    entries: list[Any] = []
    """The lessons."""


class OldSkill(Record):
    name: Annotated[
        str,
        Field(max_length=100),
        shaped("[a-z0-9]+(-[a-z0-9]+)*", lambda: _("words of a-z and 0-9, joined by hyphens")),
    ]
    description: Annotated[str, Field(min_length=1)]
    content: Annotated[str, Field(max_length=2**20)]
    when_to_use: str | None = None
    model_invocable: bool = True
    user_invocable: bool = True
    always_inject: bool = False
    enabled: bool = True

    @property
    def text(self) -> str:
        """All of the skill's free text, to be searched for secrets."""
        return "\n".join([self.description, self.content, self.when_to_use or ""])


class OldPlugin(Record):
    name: Id
    dir: str


class AutoPlugins(Record):
    """dsh-forge's `auto-plugins.json`, whose plugins are only reported."""

    plugins: list[dict[str, Any]] = []


class Report(Record):
    """One session's report of whether a lesson worked."""

    at: Moment
    outcome: records.Outcome
    note: str | None = None


class Fitness(Record):
    """How often a lesson has been shown, and how well it has worked."""

    worked: Count = 0
    failed: Count = 0
    seen: Count = 0
    score: float = Field(0.5, ge=0, le=1)
    recent: list[Report] = []


class OldLesson(Record):
    """A lesson, which dsh-forge calls a plasmid: a fix, or a gap (something a session lacked)."""

    id: Annotated[str, shaped("[PG]-[0-9]{1,8}", lambda: _("like P-001 or G-001"))]
    type: records.Kind
    status: records.Status
    confidence: str = "medium"
    scope: Annotated[str, Field(max_length=200)] = "project"
    source: str = "unknown"
    """The id of the session that filed it."""
    version: Count = 1
    evidence: list[str] = []
    created_at: Moment
    updated_at: Moment | None = None
    fitness: Fitness = Fitness()
    outlet: str = "backlog"
    """For a gap, where its author thought that it should be dealt with."""
    when: str | None = None
    worked: str = ""
    failed: str = ""
    what: str | None = None
    why: str = ""
    impact: str = ""

    @property
    def number(self) -> int:
        """The number in the id, such as 7 for `P-007`."""
        return int(self.id[2:])

    @property
    def texts(self) -> dict[str, str]:
        """The fields that a lesson of this type has, by name."""
        is_fix = self.type == "fix"
        names = ("when", "worked", "failed", "why") if is_fix else ("what", "why", "impact")
        return {name: getattr(self, name) for name in names}

    @property
    def text(self) -> str:
        """All of the lesson's free text, to be searched for secrets."""
        notes = (each.note or "" for each in self.fitness.recent)
        return "\n".join([*self.texts.values(), self.scope, *notes])

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        opening = self.when if self.type == "fix" else self.what
        if not opening or not self.id.startswith(records.PREFIXES[self.type]):
            raise ValueError(_("a fix needs a P- id and when; a gap needs a G- id and what"))
        return self


def items(reader: Reader, home: Path, machine: str) -> Iterator[Item]:
    """Yield everything that there is to import from this dsh home."""
    yield from _mail_and_teams(reader, home)
    yield from _skills(reader, home)
    yield from _plugins(reader, home, machine)
    yield from _lessons(reader, home)
    _note_dynamic_plugins(reader, home)


def _tables(reader: Reader, path: Path) -> dict[str, dict[str, Any]]:
    file = reader.document(path, StorageFile)
    return file.tables if file else {}


def _registry(reader: Reader, path: Path) -> Registry:
    return reader.document(path, Registry) or Registry()


def _messages(reader: Reader, raws: dict[str, Any], path: Path, channel: Channel) -> Iterator[Item]:
    oldest_first = sorted(reader.each(raws, mail.ForgeMessage, path), key=lambda each: each[0].ts)
    for message, where in oldest_first:
        yield mail.from_forge(message, where, channel)


def _mail_and_teams(reader: Reader, home: Path) -> Iterator[Item]:
    path = home / "storages" / "agent_mailbox.json"
    yield from _messages(reader, _tables(reader, path).get("msg", {}), path, "cross-session")
    path = home / "storages" / "agent_teams.json"
    tables = _tables(reader, path)
    for team, where in reader.each(tables.get("team", {}), teams.Team, path):
        yield teams.item(team, where)
    for team, where in reader.each(tables.get("archive", {}), teams.Team, path):
        # An archived team must count as ended, even if its record does not say when it was.
        ended_at = team.archived_at or _UNKNOWN_TIME
        yield teams.item(team.model_copy(update={"archived_at": ended_at}), where)
    yield from _messages(reader, tables.get("mail", {}), path, "team")


def _skills(reader: Reader, home: Path) -> Iterator[Item]:
    path = home / "skillmanager" / "registry.json"
    skills = list(reader.each(_registry(reader, path).skills, OldSkill, path))
    secret_in_each = secrets.kinds_in([skill.text for skill, _where in skills])
    for (skill, where), secret in zip(skills, secret_in_each, strict=True):
        yield Item("skills", skill.name, where, partial(_store_skill, old=skill, secret=secret))


def _plugins(reader: Reader, home: Path, machine: str) -> Iterator[Item]:
    path = home / "injector" / "registry.json"
    for plugin, where in reader.each(_registry(reader, path).plugins, OldPlugin, path):
        # The file does not say which of dsh's profiles loaded the plugin, so `web` is assumed.
        new = registry.Plugin(machine, str(home.resolve()), "web", plugin.name, plugin.dir)
        yield Item(
            "plugins", f"{machine}:{new.home}:{new.name}", where, partial(_store_plugin, new=new)
        )


def _lessons(reader: Reader, home: Path) -> Iterator[Item]:
    path = home / "plasmids" / "registry.json"
    found = reader.each(_registry(reader, path).entries, OldLesson, path)
    lessons = sorted(found, key=lambda each: each[0].number)
    # The lessons are in order, so each type is left with the number of its last.
    highest = {lesson.type: lesson.number for lesson, _where in lessons}
    secret_in_each = secrets.kinds_in([lesson.text for lesson, _where in lessons])
    for (lesson, where), secret in zip(lessons, secret_in_each, strict=True):
        add = partial(_store_lesson, old=lesson, highest=highest[lesson.type], secret=secret)
        yield Item("lessons", f"{lesson.id}:{lesson.created_at}", where, add)


def _note_dynamic_plugins(reader: Reader, home: Path) -> None:
    automatic = reader.document(home / "auto-plugins.json", AutoPlugins)
    if automatic and automatic.plugins:
        names = ", ".join(
            str(each.get("name") or each.get("idPrefix")) for each in automatic.plugins
        )
        reader.notes.append(
            _("Dynamic plugins are neither imported nor run: {names}.", names=names)
        )


def _store_skill(tx: Transaction, old: OldSkill, secret: str | None) -> str | None:
    """Store a skill, or refuse if `secret` names a kind of secret that was found in it.

    A skill with the name of a built-in one only decides whether that is enabled.
    """
    known = library.headings(tx).get(old.name)
    if known and old.name in library.built_in():
        library.switch(tx, known, enabled=old.enabled)
        return _("Switchboard's own {name} replaces it", name=old.name)
    if known:
        raise Refusal("duplicate", _("a skill called {name} exists", name=old.name))
    if secret:
        raise secrets.refusal(secret)
    skill = front_matter.applied(Skill.model_validate(old.model_dump()))
    library.add(tx, skill, PERSON, enabled=old.enabled)
    return (
        _("{name} goes into every model request", name=old.name)
        if old.always_inject and old.enabled
        else None
    )


def _store_plugin(tx: Transaction, new: registry.Plugin) -> str:
    if any(each.name == new.name for each in registry.listed(tx, new)):
        raise Refusal("duplicate", _("a plugin called {name} is injected", name=new.name))
    registry.put(tx, new)
    return _("{name} awaits approval: have a session call dev_reload_package", name=new.name)


def _store_lesson(tx: Transaction, old: OldLesson, highest: int, secret: str | None) -> str | None:
    """Store a lesson with its reports, under a new id if its own is taken.

    `highest` is the largest number that a lesson of this type has in the file. `secret` is the kind
    of secret that was found in the lesson, if any.
    """
    if secret:
        raise secrets.refusal(secret)
    fitness = old.fitness
    # The file does not name a lesson's project, so it is taken from the session that filed it.
    author = roster.find(tx, old.source) if fold(old.scope) == "project" else None
    lesson = records.Lesson(
        id=old.id,
        type=old.type,
        status=old.status,
        confidence=old.confidence,
        scope=old.scope,
        project=author.project if author else None,
        source=old.source,
        version=old.version,
        worked=fitness.worked,
        failed=fitness.failed,
        seen=fitness.seen,
        score=round(fitness.score * 100),
        created_at=old.created_at,
        updated_at=old.updated_at or old.created_at,
        outlet=old.outlet if old.type == "gap" else None,
        texts=old.texts,
        evidence=[{"handle": handle} for handle in old.evidence],
    )
    taken = records.find(tx, old.id)
    if taken:
        # The new id is past every id in the file, or it could be that of a lesson still to come.
        prefix = old.id[:2]  # This is `P-` or `G-`.
        number = max(highest, records.last(tx, old.type)) + 1
        lesson = replace(lesson, id=f"{prefix}{number}")
    (added,) = records.add(tx, [lesson])
    for report in fitness.recent:
        records.add_report(tx, added.id, "imported", report.outcome, report.note, report.at)
    return _("{old} was taken, so this is {new}", old=old.id, new=added.id) if taken else None
