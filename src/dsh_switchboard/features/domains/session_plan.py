"""Works out the settings of a new domain session, and which of them need the person's approval."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import DomainKey
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import digest
from dsh_switchboard.host.agents import Sandbox
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents import delegation
from dsh_switchboard.services.agents.delegation import Choice, rights
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.domains.patterns import Paths
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.sessions import projects, roster


class Create(Arguments):
    domain: Name
    task: Body = Field(description="Its first prompt.")
    project: Name | None = Field(None, description="Default: yours.")
    cwd: Name | None = Field(None, description="Default: yours.")
    title: Name | None = None
    claim: bool = Field(False, description="Make it the domain's owner, as paths does.")
    paths: Paths = None
    allow_existing_owner: bool = Field(False, description="Open it even if the domain is owned.")
    pin: bool = Field(True, description="In the sidebar.")
    agent_preset: Name | None = Field(None, description="Its mode.")
    permission_preset: Sandbox | None = Field(None, description="Its sandbox.")
    model: Choice | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class SessionPlan:
    """The settings that a new domain session will get."""

    key: DomainKey
    cwd: str
    project: str | None
    preset: str | None
    """The session's mode: the set of dsh plugins, and so of tools, that it runs with."""
    permission: Sandbox
    route: Route | None
    route_source: Literal["explicit", "config"]
    """Whether `route` comes from the call's arguments or from the person's settings."""
    fingerprint: str
    """A hash by which a repeat of the same call is recognised."""
    needs: list[Need]
    """What the person must approve first."""


async def plan_session(call: Call, args: Create) -> SessionPlan:
    caller = await call.store.read(roster.get, call.session_id)
    key = ownership.key_for(args.domain, args.project or caller.project)
    callers_rights = await call.host.agents.rights(call.session_id)
    child = rights.Holder(f"domain {key}", lambda: _("a new session for {domain}", domain=key))
    cwd, is_in_workspace = _directory(call, args.cwd)
    default_sandbox = rights.narrower(
        call.settings.domains.session_permission, callers_rights.sandbox
    )
    permission = args.permission_preset or default_sandbox
    preset = callers_rights.preset
    # A caller in dsh's plan mode may change nothing, so it may not open a session that could.
    if permission != "read-only" and not args.dry_run:
        await delegation.require_not_planning(call)
    needs = rights.sandbox_needs(default_sandbox, permission, child)
    # A protected directory counts as outside the workspace. A session that is opened in ~/.config
    # could write files there that one opened in ~ cannot.
    if is_in_workspace:
        view = await call.host.agents.view(call.session_id)
        is_in_workspace = not view.protects(Path(cwd))
    if not is_in_workspace and callers_rights.sandbox != "danger-full-access":

        def describe() -> str:
            return _("open {who} in {cwd}, outside its own workspace", who=child.name(), cwd=cwd)

        needs.append(Need("directory", [key, cwd], describe))
    if args.agent_preset:
        presets = await call.host.agents.presets()
        preset = rights.valid_preset(presets, args.agent_preset)
        needs += rights.preset_needs(presets, callers_rights.preset, preset, child)
    route = None
    if args.model:
        route = await args.model.route(call.host)
        needs += rights.route_needs(call.settings, callers_rights.route, route, child)
    elif configured := call.settings.domains.session_model:
        route = await Choice.model_validate(configured.model_dump()).route(call.host)
    fingerprint = digest(key, args.task, cwd)
    return SessionPlan(
        key=key,
        cwd=cwd,
        project=await call.store.read(projects.of, call.settings, cwd),
        preset=preset,
        permission=permission,
        route=route,
        route_source="explicit" if args.model else "config",
        fingerprint=fingerprint,
        # With the fingerprint in it, an approval holds only for this domain, task and directory.
        needs=[replace(need, arguments=[need.arguments, fingerprint]) for need in needs],
    )


def _directory(call: Call, wanted: str | None) -> tuple[str, bool]:
    """Return the new session's real directory, and whether it lies in the caller's workspace."""
    path = os.path.realpath(Path(call.cwd or "", wanted or ""))
    # dsh would create a missing directory, so it is refused here. Unlike `Path.is_dir`, this test
    # does not raise at a name that is too long.
    if not os.path.isdir(path):  # noqa: PTH112
        raise Refusal("cwd-not-found", f"{path} is not a directory. Create it first.")
    return path, Path(path).is_relative_to(os.path.realpath(call.workspace or ""))
