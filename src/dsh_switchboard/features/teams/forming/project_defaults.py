"""What a captain's team takes from `switchboard.toml`: roles, setup, checks and the guard's rules.

An agent can write that file. So its values only fill in arguments that the call has left out, and
are then vetted and approved like the captain's own.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core import agent_names
from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import compact_json, fold
from dsh_switchboard.features.teams.forming.new_team import Description
from dsh_switchboard.features.teams.forming.recruiting import Recruit
from dsh_switchboard.services import project_file
from dsh_switchboard.services.checks.new_checks import NewCheck
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.landing.guard_rules import GuardRules, holdout_at
from dsh_switchboard.services.project_file import ProjectFile, Role
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces.views import view_of


async def for_team(call: Call, wanted: Description) -> tuple[Description, str | None]:
    """Fill in a new team, and return it with a sentence on what was taken from the file."""
    if not (wanted.isolate or wanted.members):
        return wanted, None
    project = await _read(call)
    recruits, taken = await _with_roles(call, project, wanted.members)
    wanted = replace(wanted, members=recruits)
    if wanted.isolate and project.setup and not wanted.setup:
        wanted = replace(wanted, setup=project.setup)
        taken.append(f"the setup {compact_json(project.setup)}")
    if wanted.isolate and project.checks and not wanted.checks:
        checks = [NewCheck(type="command", target=each) for each in project.checks]
        wanted = replace(wanted, checks=checks)
        taken.append(f"the checks {compact_json(project.checks)}")
    if wanted.isolate and call.cwd:
        holdout = holdout_at(project.holdout, Path(projects.checkout_root(call.cwd)), call.settings)
        guard = GuardRules(protect=project.protect, holdout=holdout)
        wanted = replace(wanted, guard=guard, window=project.window)
        if project.protect:
            taken.append(f"the protected paths {compact_json(project.protect)}")
        if holdout:
            taken.append("held-back tests, which no agent may read")
    return wanted, _note(taken)


async def for_members(call: Call, recruits: Sequence[Recruit]) -> tuple[list[Recruit], str | None]:
    """Fill in new members, and return them with a sentence on what was taken from the file."""
    filled, taken = await _with_roles(call, await _read(call), recruits)
    return filled, _note(taken)


def _note(taken: list[str]) -> str | None:
    return f"Taken from {project_file.NAME}: {'; '.join(taken)}." if taken else None


async def _read(call: Call) -> ProjectFile:
    if not call.cwd:
        return ProjectFile()
    top = Path(projects.checkout_root(call.cwd))
    path = top / project_file.NAME
    if not os.path.lexists(path):
        return ProjectFile()
    if (await view_of(call)).hides(Path(os.path.realpath(path))):
        raise Refusal("restricted", f"{path} leads to a file that you may not read.")
    return await to_thread.run_sync(project_file.read, top)


async def _with_roles(
    call: Call, project: ProjectFile, recruits: Sequence[Recruit]
) -> tuple[list[Recruit], list[str]]:
    """Return the recruits with what their roles give, and a phrase for each that got anything."""
    filled, taken = [], []
    for recruit in recruits:
        role = project.roles.get(fold(recruit.role), Role())
        values: dict[str, str] = {}
        parts = []
        if role.prompt and recruit.prompt is None:
            values["prompt"] = role.prompt
            parts.append("prompt")
        if not recruit.session_id:  # An enlisted session keeps its own agent and model.
            agent, model = _agent_and_model(role, recruit)
            if agent != "dsh" and not recruit.named_agent():
                values["agent"] = agent
                parts.append(f"agent {agent}")
            if model:
                values |= await _arguments_for(call, model) if agent == "dsh" else {"model": model}
                parts.append(f"model {model}")
        filled.append(recruit.model_copy(update=values))
        if parts:
            taken.append(f"{recruit.member_id}'s {' and '.join(parts)}")
    return filled, taken


def _agent_and_model(role: Role, recruit: Recruit) -> tuple[Agent, str | None]:
    """Return a recruit's agent, and its role's model if that is meant for it and is wanted."""
    if recruit.agent and not recruit.named_agent():
        return "dsh", None  # The name is wrong, and is left as it is to be refused.
    model = next(iter(role.model), None)  # Only a run moves up to the others.
    listed = role.agent or [agent_names.client_named_in(model or "") or "dsh"]
    agent = recruit.named_agent()
    if recruit.model or recruit.provider:
        return agent or agent_names.agent_for(recruit.model or "", listed) or "dsh", None
    agent = agent or listed[0]
    if model is None:
        return agent, None
    meant_for = agent_names.agent_for(model, role.agent or [agent], is_beside=bool(role.agent))
    return agent, model if meant_for == agent else None


async def _arguments_for(call: Call, written: str) -> dict[str, str]:
    """Turn `provider/model` or a model's id, which may itself have a slash, into arguments."""
    providers = [] if call.role == "peer" else await call.host.models.providers()
    first, _slash, rest = written.partition("/")
    if rest and any(fold(each.id) == fold(first) for each in providers):
        return {"provider": first, "model": rest}
    offering = [
        each.id for each in providers if any(fold(it.id) == fold(written) for it in each.models)
    ]
    return {"provider": offering[0], "model": written} if len(offering) == 1 else {"model": written}
