"""Giving a new team its branch, or saying why it cannot have one, before anything starts."""

from itertools import count
from pathlib import Path

from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import branches
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.workspaces import commands, repository

_PREFIX = "switchboard/"


async def open_branch(
    call: Call, team_id: str, name: str, setup: str | None
) -> tuple[Branch, list[str]]:
    """The branch exists once this returns. Also gives what the captain should know."""
    directory = await _writable_directory(call)
    found = await repository.survey(call.host.commands, directory)
    pool = places.copies_directory() / team_id
    for checkout in (each for each in found.repository.checkouts if pool.is_relative_to(each)):
        message = (
            f"Copies must lie outside the checkout {checkout}, and {pool.parent} is in it. "
            "The person can set XDG_DATA_HOME to a folder outside it, and restart dsh."
        )
        raise Refusal("unsupported-repository", message)
    branch = Branch(
        team=team_id,
        name=_PREFIX + branches.slug(name),
        machine=call.settings.machine_name,
        repository=found.repository,
        pool=str(pool),
        base=found.head,
        head=found.head,
        setup=setup,
    )
    await _create_ref(call, branch)
    await branch.refs(call.host).git("update-ref", branch.landing_ref, branch.base)
    return branch, found.notes


async def _writable_directory(call: Call) -> Path:
    if call.role == "peer" or not call.cwd:
        raise Refusal("api-unavailable", "Only a session in dsh can form an isolated team.")
    if not await call.host.commands.can_confine():
        message = "Isolation needs dsh's sandbox. On Linux, install bubblewrap and restart dsh."
        raise Refusal("sandbox-unavailable", message)
    if (await commands.author_of(call, [])).root_for(Path(call.cwd)) is None:
        message = f"You cannot write {call.cwd}, so you cannot give a team a branch there."
        raise Refusal("restricted", message)
    return Path(call.cwd)


async def _create_ref(call: Call, branch: Branch) -> None:
    """Git lets only one of two teams that are formed at one instant have a name."""
    refs, wanted = branch.refs(call.host), branch.name
    if f"refs/heads/{_PREFIX[:-1]}" in await refs.names(f"refs/heads/{_PREFIX[:-1]}"):
        wanted = wanted.replace("/", "-")  # Git allows no branch below the name of another.
    taken = await call.store.read(branches.open_names)
    for number in count(1):
        branch.name = wanted if number == 1 else f"{wanted}-{number}"
        if branch.name in taken:
            continue
        try:
            await refs.move(branch.ref, branch.base, None, "Start a team")
            return
        except Refusal:
            if not await refs.names(branch.ref):
                raise
