"""Choosing the agents and the models of a run's roles, from the flags and `switchboard.toml`.

Each model that the person names is meant for one agent, and no other is ever given it. An agent for
which no model is meant uses its own default. `docs/project-file.md` has the rules for users.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from dsh_switchboard.admin.runs.models import Models
from dsh_switchboard.core import agent_names
from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams.runs import DEVELOPER, Role
from dsh_switchboard.host.models import Route
from dsh_switchboard.services import project_file
from dsh_switchboard.services.project_file import ProjectFile


@dataclass(frozen=True)
class _Wish:
    """The agents of one role, in order, and the model that is named for each, if any."""

    agents: list[Agent]
    models: dict[Agent, str]


def _with_role(inherited: _Wish, role: project_file.Role | None) -> _Wish:
    """Return what a role asks for, where it has `inherited` for all that it leaves out."""
    if role is None:
        return inherited
    agents = role.agent or inherited.agents
    if role.model is None:
        return _Wish(agents, inherited.models)
    meant_for = agent_names.agent_for(role.model, agents, is_beside=bool(role.agent))
    client = agent_names.client_named_in(role.model)
    if meant_for is None or (client and not role.agent):  # The model itself says who runs it.
        meant_for = client or "dsh"
        agents = [meant_for]
    return _Wish(agents, inherited.models | {meant_for: role.model})


class Casting:
    """The roles of one order."""

    def __init__(
        self,
        project: ProjectFile,
        models: Models,
        in_use: Collection[str],
        *,
        agent: Agent | None,
        model: str | None,
    ) -> None:
        """`in_use` names the roles that have work. `agent` and `model` are those of the flags."""
        self._project = project
        self._models = models
        self._agent = agent or agent_names.client_named_in(model or "")
        self._route = cache(self._find_route)  # Each look at a client starts it.
        self._flags_model = self._meant_for(model, in_use) if model else {}
        self.unusable: dict[str, tuple[str, str]] = {}
        """The reason and the message of each refusal that a client has met with, by route."""

    def _meant_for(self, model: str, in_use: Collection[str]) -> dict[Agent, str]:
        """Return the model of `--model` by the agent that it is for, or refuse if there is none."""
        names = sorted(in_use, key=lambda name: (name != DEVELOPER, name))
        agents = list(dict.fromkeys(each for name in names for each in self._wish(name).agents))
        agent = agent_names.agent_for(model, agents, is_beside=self._agent is not None)
        if agent is None:
            other = agent_names.client_named_in(model) or "dsh"
            if other == "dsh" and "/" not in model:
                other = agent_names.agent_for(model, ["claude-code", "codex"]) or "dsh"
            said = agent_names.mismatch(model, agents)
            raise Refusal("invalid-model", f"--model {said}. Or give --agent {other}.")
        return {agent: model}

    def _wish(self, name: str) -> _Wish:
        roles = self._project.roles
        wish = _with_role(_Wish([self._agent or "dsh"], {}), roles.get(DEVELOPER))
        if name != DEVELOPER:
            wish = _with_role(wish, roles.get(name))
        return _Wish([self._agent], wish.models) if self._agent else wish

    def role(self, name: str) -> Role:
        wish, own = self._wish(name), self._project.roles.get(name)
        models = wish.models | self._flags_model
        first, *others = (self._route(agent, models.get(agent)) for agent in wish.agents)
        return Role(route=first, fallbacks=others, prompt=own.prompt if own else "")

    def _find_route(self, agent: Agent, model: str | None) -> Route:
        """Return an agent's route. A client that cannot be used is noted, as it may get no work."""
        if agent == "dsh":
            return self._models.route(model)
        from dsh_switchboard.services.agents import installed

        name = agent_names.for_client(model) if model else None
        try:
            return installed.route(agent, name)
        except Refusal as refusal:
            route = Route(provider=agent, model=name or "default")
            self.unusable[str(route)] = (refusal.reason, refusal.message)
            return route
