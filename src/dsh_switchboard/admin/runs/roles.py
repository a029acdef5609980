"""Choosing the agents and the models of a run's roles, from the flags and `switchboard.toml`.

Each model that the person names is meant for one agent, and no other is ever given it. An agent for
which no model is meant uses its own default. A list of models gives a role its *steps*, through
which a task moves up. `docs/reference/project-file.md` has the rules for users.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from dsh_switchboard.admin.runs.models import Models
from dsh_switchboard.core import agent_names
from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.runs import DEVELOPER, Role, Step
from dsh_switchboard.host.models import Route
from dsh_switchboard.services import project_file
from dsh_switchboard.services.project_file import ProjectFile


@dataclass(frozen=True)
class _Wish:
    """The agents of one role, in order, and the model that is named for each, if any."""

    agents: list[Agent]
    models: dict[Agent, str]


def _at_step(wish: _Wish, listed: Sequence[tuple[Agent, str]], index: int) -> _Wish:
    """Return a wish with one of a list's models, each of which is given with its agent.

    Every other agent gets its last model before that one, or else its first.
    """
    if not listed:
        return wish
    reached = listed[: index + 1]
    models = wish.models | dict([*reversed(listed), *reached])
    # A task starts on the first model of a list, whichever agent the role names first.
    first = reached[-1][0] if len(listed) > 1 else None
    return _Wish(sorted(wish.agents, key=lambda agent: agent != first), models)


def _with_role(inherited: _Wish, role: project_file.Role | None, index: int) -> _Wish:
    """Return what a role asks for at a step. It has `inherited` for all that it leaves out."""
    if role is None:
        return inherited
    agents = role.agent or inherited.agents
    listed: list[tuple[Agent, str]] = []
    run_by = agents
    for number, model in enumerate(role.model):
        meant_for = agent_names.agent_for(model, agents, is_beside=bool(role.agent))
        client = agent_names.client_named_in(model)
        says_who_runs_it = meant_for is None or (client and not role.agent)
        if meant_for is None or says_who_runs_it:
            meant_for = client or "dsh"
        listed.append((meant_for, model))
        if number <= index:
            run_by = [meant_for] if says_who_runs_it else agents
    return _at_step(_Wish(run_by, inherited.models), listed, index)


class Casting:
    """The roles of one order."""

    def __init__(
        self,
        project: ProjectFile,
        models: Models,
        in_use: Collection[str],
        *,
        agent: Agent | None,
        model: Sequence[str],
    ) -> None:
        """`in_use` names the roles that have work. `agent` and `model` are those of the flags."""
        self._project = project
        self._models = models
        self._agent = agent
        self._route = cache(self._find_route)  # Each look at a client starts it.
        self._flags_models = [(self._meant_for(each, in_use), each) for each in model]
        self.unusable: dict[str, tuple[str, str]] = {}
        """The reason and the message of each refusal that a client has met with, by route."""

    def _meant_for(self, model: str, in_use: Collection[str]) -> Agent:
        """Return the agent that a model of `--model` is for, or refuse if there is none."""
        names = sorted(in_use, key=lambda name: (name != DEVELOPER, name))
        chosen = self._agent or agent_names.client_named_in(model)
        wishes = (self._wish(name, chosen, index=0) for name in names)
        agents = list(dict.fromkeys(each for wish in wishes for each in wish.agents))
        agent = agent_names.agent_for(model, agents, is_beside=chosen is not None)
        if agent is None:
            other = agent_names.client_named_in(model) or "dsh"
            if other == "dsh" and "/" not in model:
                other = agent_names.agent_for(model, ["claude-code", "codex"]) or "dsh"
            said = agent_names.mismatch(model, agents)
            raise Refusal(
                "invalid-model",
                _("--model {said}. Or give --agent {other}.", said=said, other=other),
            )
        return agent

    def _wish(self, name: str, chosen: Agent | None, index: int) -> _Wish:
        """Return what the file asks for at a step. `chosen` is the agent that the flags name."""
        roles = self._project.roles
        wish = _with_role(_Wish([chosen or "dsh"], {}), roles.get(DEVELOPER), index)
        if name != DEVELOPER:
            own = roles.get(name)
            if own and own.model:  # Its own list takes the place of the developer's.
                wish = _with_role(_Wish([chosen or "dsh"], {}), roles.get(DEVELOPER), 0)
            wish = _with_role(wish, own, index)
        return _Wish([chosen], wish.models) if chosen else wish

    def _step(self, name: str, index: int) -> Step:
        flags = self._flags_models
        model = flags[min(index, len(flags) - 1)][1] if flags else ""
        chosen = self._agent or agent_names.client_named_in(model)
        wish = self._wish(name, chosen, index=0)
        # A list in the flags takes the place of the file's, for each role that it has a model for.
        if not any(agent in wish.agents for agent, _model in flags):
            wish = self._wish(name, chosen, index)
        wish = _at_step(wish, flags, index)
        first, *others = (self._route(agent, wish.models.get(agent)) for agent in wish.agents)
        return Step(route=first, fallbacks=others)

    def role(self, name: str) -> Role:
        by_route: dict[str, Step] = {}
        for index in range(agent_names.MODELS_LIMIT):
            step = self._step(name, index)
            by_route.setdefault(str(step.route), step)
        first, *dearer = by_route.values()
        own = self._project.roles.get(name)
        return Role(**dict(first), dearer=dearer, prompt=own.prompt if own else "")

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
