"""Stores the added skills, reads the built-in ones, and registers both kinds with dsh."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqlalchemy import select

from dsh_switchboard import __version__
from dsh_switchboard.core.ids import SWITCHBOARD, SessionId
from dsh_switchboard.core.text import digest
from dsh_switchboard.host.skills import Skill
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.skills import skills

_RECHECK_SECONDS = 60
# The column `skill` holds the whole skill, whose content can be large.
_HEADINGS = select(*(column for column in skills.c if column.name != "skill"))


@dataclass(frozen=True)
class Heading:
    """A skill without its content."""

    name: str
    enabled: bool
    always_inject: bool
    """Whether the content goes into every session's system prompt."""
    version: str
    """A value that changes with the skill, by which `push` knows to send it again."""
    added_by: SessionId
    added_at: int
    description: str


@cache
def built_in() -> dict[str, Skill]:
    """Return the skills that come with Switchboard. A file's first paragraph is its description."""
    found = {}
    for path in sorted(Path(__file__).with_name("built_in").glob("*.md")):
        description, _, content = path.read_text(encoding="utf-8").partition("\n\n")
        found[path.stem] = Skill(name=path.stem, description=description, content=content)
    return found


def headings(tx: Transaction) -> dict[str, Heading]:
    """Return the heading of every added and built-in skill, sorted by name."""
    stored = {row["name"]: Heading(**row) for row in tx.execute(_HEADINGS).mappings()}
    for name, skill in built_in().items():
        # A built-in skill has a row only to record that it was turned off or on.
        enabled = stored[name].enabled if name in stored else True
        stored[name] = Heading(
            name=name,
            enabled=enabled,
            always_inject=False,
            version=__version__,
            added_by=SWITCHBOARD,
            added_at=0,
            description=skill.description,
        )
    return dict(sorted(stored.items()))


def whole(tx: Transaction, name: str) -> Skill | None:
    """Return a skill with its content."""
    stored = tx.execute(select(skills.c.skill).where(skills.c.name == name)).scalar()
    return built_in().get(name) or (Skill.model_validate(stored) if stored else None)


def add(tx: Transaction, skill: Skill, by: SessionId, *, enabled: bool = True) -> None:
    data = skill.model_dump()
    version = digest(data)
    heading = Heading(
        name=skill.name,
        enabled=enabled,
        always_inject=skill.always_inject,
        version=version,
        added_by=by,
        added_at=tx.now,
        description=skill.description,
    )
    tx.execute(skills.insert(), vars(heading) | {"skill": data})
    tx.notify("skills")


def switch(tx: Transaction, heading: Heading, *, enabled: bool) -> None:
    tx.upsert(skills, {"name": heading.name}, vars(heading) | {"enabled": enabled})
    tx.notify("skills")


def remove(tx: Transaction, name: str) -> None:
    tx.execute(skills.delete().where(skills.c.name == name))
    tx.notify("skills")


async def push(hub: Hub, event: object = None) -> None:
    """Register the enabled skills with dsh, and unregister the rest.

    Skills are sent one at a time, since together they could be too large for one call.
    """
    if hub.process.home is None:  # A process outside dsh has nothing to register them with.
        return
    async with hub.pushing:
        known = await hub.store.read(headings)
        wanted = {name: heading for name, heading in known.items() if heading.enabled}
        registered = await hub.host.skills.held()
        for name in registered.keys() - wanted.keys():
            await hub.host.skills.drop(name)
        for name, heading in wanted.items():
            if registered.get(name) != heading.version:
                skill = await hub.store.read(whole, name)
                if skill:
                    await hub.host.skills.put(skill, heading.version)


async def follow(hub: Hub) -> None:
    """Push the skills to dsh whenever any process changes them. Outside dsh, return at once."""
    with hub.store.feed.subscribe("skills") as changes:
        while hub.process.home:
            await push(hub)
            await changes.wait(_RECHECK_SECONDS)
