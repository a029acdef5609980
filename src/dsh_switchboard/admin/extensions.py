"""Lists skills and injected plugins for the person, and enables, disables and removes them.

A skill is a text of instructions that dsh offers to sessions. An injected plugin is one that a
session has loaded into a running dsh. `library.headings` has our skills without their texts.
"""

from contextlib import suppress
from typing import Any, Literal

import anyio

from dsh_switchboard.core.arguments import parse_arguments
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line, some_of
from dsh_switchboard.features.plugins import registry
from dsh_switchboard.features.plugins import tools as plugin_tools
from dsh_switchboard.features.skills import library, tools
from dsh_switchboard.host.skills import Visible
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.sessions import roster, routing
from dsh_switchboard.services.sessions.roster import Session

Row = dict[str, Any]
# A dsh that takes longer than this to list a session's skills is left out.
_PATIENCE_SECONDS = 3
_PLACES_NAMED = 5


async def _foreign_skills(call: Call) -> tuple[list[tuple[Session, Visible]], list[str]]:
    """Return the skills that come from outside Switchboard, each with a session that gets it.

    Skills can differ by workspace, so the most recently active session in each one is asked. The
    second list has the workspaces in which no session could be.
    """
    live = sorted(await call.store.read(roster.live), key=lambda each: each.active_at)
    # The sessions are sorted oldest first, so the latest in each workspace is the one that stays.
    by_workspace = {(each.machine, each.cwd): each for each in live if each.role == "session"}
    found: list[tuple[Session, Visible]] = []
    unknown = set(await call.store.read(roster.workspaces_of_chats))

    async def ask(session: Session) -> None:
        with suppress(SwitchboardError), anyio.move_on_after(_PATIENCE_SECONDS):
            host = await routing.host_to_act_on(call.hub, session)
            visible = await host.skills.visible(session.id)
            found.extend((session, each) for each in visible if not each.ours)
            unknown.discard(session.cwd or "")

    async with anyio.create_task_group() as asking:
        for session in by_workspace.values():
            asking.start_soon(ask, session)

    def name_and_workspace(pair: tuple[Session, Visible]) -> tuple[str, str]:
        session, skill = pair
        return skill.name, session.cwd or ""

    return sorted(found, key=name_and_workspace), sorted(unknown)


def _row(name: str, description: str, source: str, **more: object) -> Row:
    usual = {"enabled": True, "alwaysInject": False, "overriddenIn": [], "seenBy": []}
    return {"id": name, "description": description, "source": source, **usual, **more}


async def skills(call: Call) -> tuple[list[Row], str | None]:
    """Return a row for each of Switchboard's skills, and for each other skill that sessions get.

    With the rows comes a sentence on the workspaces whose skills they may lack, if there are any.

    `managed` is true for ours. `seenBy` lists the asked sessions that get a foreign skill of that
    name, and `overriddenIn` lists the workspaces in which such a skill wins over ours.
    """
    rows = {
        name: _row(
            name,
            each.description,
            "added" if each.added_at else "built in",
            enabled=each.enabled,
            alwaysInject=each.always_inject,
            managed=True,
        )
        for name, each in (await call.store.read(library.headings)).items()
    }
    foreign, unknown = await _foreign_skills(call)
    for session, each in foreign:
        row = rows.setdefault(
            each.name, _row(each.name, each.description, each.provider, managed=False)
        )
        row["seenBy"].append(session.id)
        if row["managed"]:
            row["overriddenIn"].append(session.cwd)
    if not unknown:
        return list(rows.values()), None
    return list(rows.values()), _(
        "This list may be partial. A workspace's own skills are known only while a session is open "
        "in it, and none is in {places}.",
        places=some_of(unknown, _PLACES_NAMED),
    )


async def skill(call: Call, name: str) -> Row:
    """Return one skill's row, with our text in `content` and each workspace's own in `others`."""
    rows, _partial = await skills(call)
    row = next((each for each in rows if fold(each["id"]) == fold(name)), None)
    if row is None:
        raise Refusal("unknown-skill", _("There is no skill {name}.", name=one_line(name, 80)))
    ours = await call.store.read(library.whole, row["id"])
    others = []
    for session in (await call.store.read(roster.by_ids, row["seenBy"])).values():
        other = None
        with suppress(SwitchboardError):
            host = await routing.host_to_act_on(call.hub, session)
            other = await host.skills.get(session.id, row["id"])
        others.append({"workspace": session.cwd, "content": other.content if other else None})
    return row | {"content": ours.content if ours else None, "others": others}


async def change_skill(
    call: Call, name: str, change: Literal["enable", "disable", "remove"]
) -> str:
    """Enable, disable or remove one of Switchboard's skills, and say what happened."""
    which = parse_arguments(tools.Which, {"name": name})
    if which.name not in await call.store.read(library.headings):
        message = _("{name} is not one of Switchboard's skills.", name=which.name)
        raise Refusal("not-managed", message)
    if change == "remove":
        if which.name in library.built_in():
            raise Refusal("built-in", _("{name} is built in. Disable it instead.", name=which.name))
        await tools.skill_remove.run(call, which)
        return _("Removed the skill {name}.", name=which.name)
    if change == "enable":
        await tools.skill_enable.run(call, which)
        return _("Enabled the skill {name}.", name=which.name)
    await tools.skill_disable.run(call, which)
    said = [_("Disabled the skill {name}.", name=which.name)]
    # Sessions that get a foreign skill of this name still get it, so the person is told where.
    foreign, _unknown = await _foreign_skills(call)
    places = [str(session.cwd) for session, other in foreign if other.name == which.name]
    if places:
        said.append(_("Another skill of this name wins in {places}.", places=", ".join(places)))
    return " ".join(said)


async def plugins(call: Call) -> list[Row]:
    """Return a row for each plugin that a session has injected."""
    keys = ("dir", "status", "problem", "machine", "profile")
    found = await call.store.read(registry.listed)
    return [{"id": each.name, **{key: getattr(each, key) for key in keys}} for each in found]


async def remove_plugin(call: Call, name: str) -> str:
    """Remove a plugin from every dsh home and profile that has it, and say so."""
    found = [each for each in await call.store.read(registry.listed) if each.name == fold(name)]
    if not found:
        raise Refusal("not-found", _("There is no plugin {name}.", name=one_line(name, 80)))
    for plugin in found:
        await plugin_tools.remove(call, plugin)
    return _("Removed the plugin {name}.", name=found[0].name)
