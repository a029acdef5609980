"""The tools that list, show, add, disable, enable and remove skills."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from dsh_switchboard.core.arguments import Arguments, Name, at_most, bounded_text, clamped
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt, leading, page_of
from dsh_switchboard.core.text import digest, fold, one_line
from dsh_switchboard.core.tools import IN_DSH, TOP_LEVEL, tool
from dsh_switchboard.features.skills import front_matter, library
from dsh_switchboard.features.skills.library import Heading
from dsh_switchboard.host.skills import Skill
from dsh_switchboard.services import audit, secrets
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

BODY_LIMIT_BYTES = 2**20


def _check_name(name: str) -> str:
    if not re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", fold(name)):
        raise ValueError("must be words of a-z and 0-9, joined by hyphens")
    return fold(name)


class Which(Arguments):
    name: Annotated[Name, at_most(100), AfterValidator(_check_name)]


class Listing(Receipt):
    count: int
    skills: list[dict[str, object]]
    disabled: list[str]


@tool(IN_DSH, concurrent=True)
async def skill_list(call: Call, args: Arguments) -> Listing:
    """ "Which skills do I have?" """
    visible = await call.host.skills.visible(call.session_id)
    ours = await call.store.read(library.headings)
    return Listing(
        count=len(visible),
        skills=page_of(each.model_dump(exclude={"content", "ours"}) for each in visible),
        disabled=[name for name, heading in ours.items() if not heading.enabled],
    )


class Show(Which):
    offset: Annotated[int, clamped(0, 10**9)] = Field(0, description="A nextOffset.")


class Shown(Receipt):
    name: str
    provider: str
    content: str
    next_offset: int | None = None


@tool(IN_DSH, concurrent=True)
async def skill_show(call: Call, args: Show) -> Shown:
    """ "Show that skill's text." """
    skill = await call.host.skills.get(call.session_id, args.name)
    if skill is None or skill.content is None:
        raise Refusal("unknown-skill", f"You have no skill {args.name}. See skill_list.")
    shown = Shown(
        name=skill.name, provider=skill.provider, content=leading(skill.content[args.offset :])
    )
    end = args.offset + len(shown.content)
    if end < len(skill.content):
        shown.next_offset = end
    return shown


class Add(Which):
    description: Name
    content: Annotated[str, bounded_text(BODY_LIMIT_BYTES)]
    when_to_use: Name | None = None
    model_invocable: bool = Field(True, description="Offered to models.")
    user_invocable: bool = Field(True, description="Offered to the person as a / command.")
    always_inject: bool = Field(False, description="In every request. Asks the person.")


class Added(Receipt):
    name: str
    always_inject: bool
    note: str
    shadowed_by: str | None = None
    """The source of another skill of the same name, which this session gets instead."""


@tool(TOP_LEVEL)
async def skill_add(call: Call, args: Add) -> Added:
    """ "Save this as a skill", for all sessions."""
    skill = front_matter.applied(Skill.model_validate(args.model_dump()))

    def refuse_duplicate(tx: Transaction) -> None:
        if skill.name in library.headings(tx):
            raise Refusal(
                "skill-exists", f"{skill.name} exists. Remove it, or choose another name."
            )

    def add(tx: Transaction) -> None:
        refuse_duplicate(tx)
        library.add(tx, skill, call.session_id)
        audit.record(tx, call.session_id, "added skill", skill.name)

    await secrets.refuse_any([skill.name, skill.description, args.content, skill.when_to_use])
    # A duplicate is refused before the person is asked, and again under the write lock.
    await call.store.read(refuse_duplicate)
    # If this dsh has no skills service, this call refuses before anything is stored.
    await call.host.skills.visible(call.session_id)
    await _authorize(call, skill)
    await call.store.write(add)
    await library.push(call.hub)
    seen = await call.host.skills.get(call.session_id, skill.name)
    added = Added(name=skill.name, always_inject=skill.always_inject, note="Every session has it.")
    if not skill.model_invocable:
        added.note += " It is not offered to models."
    if seen and not seen.ours:
        added.shadowed_by = seen.provider
        added.note = "It is stored, but here another skill of that name is loaded instead."
    return added


async def _authorize(call: Call, skill: Skill) -> None:
    """Ask the person, if the skill would go into every request of every session."""
    if skill.always_inject:
        size, start = f"{len(skill.content):,}", one_line(skill.content[:2000], 400)

        def describe() -> str:
            return _(
                "put the skill {name} ({size} characters) into every request of every session: "
                "{start}",
                name=skill.name,
                size=size,
                start=start,
            )

        subject = [skill.name, size, start]
        await authorize(call, Need("always_inject", subject, describe, digest(skill.model_dump())))


def _ours(tx: Transaction, name: str) -> Heading:
    """Return the heading of an added or built-in skill, or refuse if the skill is another's."""
    heading = library.headings(tx).get(name)
    if heading is None:
        raise Refusal(
            "not-managed", f"{name} was not added with skill_add, so it cannot be changed."
        )
    return heading


class Switched(Receipt):
    name: str
    enabled: bool


async def _switch(call: Call, heading: Heading, *, enabled: bool) -> Switched:
    def switch(tx: Transaction) -> None:
        if _ours(tx, heading.name).version != heading.version:
            raise Refusal("skill-changed", "The skill was replaced meanwhile. Repeat the call.")
        library.switch(tx, heading, enabled=enabled)
        audit.record(
            tx, call.session_id, "enabled skill" if enabled else "disabled skill", heading.name
        )

    await call.store.write(switch)
    await library.push(call.hub)
    return Switched(name=heading.name, enabled=enabled)


@tool(TOP_LEVEL)
async def skill_disable(call: Call, args: Which) -> Switched:
    """ "Turn that skill off." """
    return await _switch(call, await call.store.read(_ours, args.name), enabled=False)


@tool(TOP_LEVEL)
async def skill_enable(call: Call, args: Which) -> Switched:
    """ "Turn that skill on again." """
    heading, skill = await call.store.read(
        lambda tx: (_ours(tx, args.name), library.whole(tx, args.name))
    )
    if skill and not heading.enabled:
        await _authorize(call, skill)
    return await _switch(call, heading, enabled=True)


class Removed(Receipt):
    name: str
    removed: bool = True


@tool(TOP_LEVEL)
async def skill_remove(call: Call, args: Which) -> Removed:
    """ "Delete that added skill." """
    if args.name in library.built_in():
        raise Refusal("built-in", f"{args.name} is built in. skill_disable turns it off.")

    def remove(tx: Transaction) -> None:
        library.remove(tx, _ours(tx, args.name).name)
        audit.record(tx, call.session_id, "removed skill", args.name)

    await call.store.write(remove)
    await library.push(call.hub)
    return Removed(name=args.name)
