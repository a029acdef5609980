"""Reads `switchboard.toml`, in which a repository keeps its setup, its checks and its roles.

Anyone who can commit to the repository can write this file. So it has no key for what only the
person may decide: the sandbox and the cap. `docs/reference/project-file.md` describes it for users.
"""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import ErrorDetails

from dsh_switchboard.core import agent_names
from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line, trim
from dsh_switchboard.core.toml_lines import Key, line_of, read_toml
from dsh_switchboard.services.checks.limits import WINDOW_LIMIT, problem_with_commands
from dsh_switchboard.services.domains.patterns import PATTERNS_AT_MOST, Pattern

NAME = "switchboard.toml"
SIZE_LIMIT = 64 * 1024
AGENTS_LIMIT = 16

# A member is named after its role, as in "developer-12", and a member's name has 48 characters.
_ROLE_NAME = re.compile(r"[^\s\x00-\x1f\x7f-\x9f\[\]()<>,:\"']{1,40}")
_MONEY_WORDS = {"usd", "tokens", "cap", "caps", "budget", "cost", "spend"}
_SANDBOX_WORDS = {"sandbox", "permission", "permissions", "access", "writable"}


def _one_as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _where_agent_goes() -> str:
    return _("To choose what runs them, set `agent` below a line [roles.developer]")


def _runnable(commands: list[str]) -> list[str]:
    if not all(commands):
        raise ValueError(_("a command is blank"))
    if any("\0" in each for each in commands):
        raise ValueError(_("a command has a NUL in it"))
    if problem := problem_with_commands(commands):
        raise ValueError(problem)
    return commands


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Role(_Table):
    prompt: str = ""
    agent: list[Agent] = []
    """The program that runs it, and then those that take over at a usage limit."""
    model: list[str] = []
    """Each is `provider/model` or a model's id, as written. A task starts on the first."""

    @field_validator("model", mode="before")
    @classmethod
    def _fitting_models(cls, written: object, earlier: ValidationInfo) -> list[str]:
        names: list[Any] = written if isinstance(written, list) else [written]
        if not all(isinstance(each, str) for each in names):
            raise ValueError(
                _("give a model's name in quotes, or a list of them, the cheapest first")
            )
        models, agents = agent_names.listed_models(names), earlier.data.get("agent")
        for model in models:
            if agents and not agent_names.agent_for(model, agents, is_beside=True):
                raise ValueError(agent_names.mismatch(model, agents))
        return models

    @field_validator("agent", mode="before")
    @classmethod
    def _known_agents(cls, written: object) -> list[Agent]:
        names: list[Any] = written if isinstance(written, list) else [written]
        if not all(isinstance(each, str) for each in names):
            raise ValueError(
                _(
                    "give {choices}, or a list of them. The number of agents is `agents`, above "
                    "the first [roles.…] line",
                    choices=agent_names.choices(),
                )
            )
        return list(dict.fromkeys(_agent(each) for each in names if trim(each)))


def _agent(written: str) -> Agent:
    if agent := agent_names.find(written):
        return agent
    raise ValueError(
        _(
            '{unknown}, or a list such as ["claude-code", "codex"]',
            unknown=agent_names.unknown(written),
        )
    )


def _role_name(written: str) -> str:
    name = fold(written)
    if not _ROLE_NAME.fullmatch(name):
        raise ValueError(
            _(
                "a role's name has up to 40 characters, and no spaces, brackets, quotes, colons or "
                "commas"
            )
        )
    if name == "captain":
        raise ValueError(_("that is the name of a team's leader. Choose another"))
    return name


class ProjectFile(_Table):
    setup: str | None = None
    checks: Annotated[list[str], BeforeValidator(_one_as_list), AfterValidator(_runnable)] = []
    agents: int | None = Field(None, ge=1, le=AGENTS_LIMIT)
    window: int | None = Field(None, ge=1, le=WINDOW_LIMIT)
    protect: Annotated[
        list[Pattern], BeforeValidator(_one_as_list), Field(max_length=PATTERNS_AT_MOST)
    ] = []
    holdout: Annotated[str, Field(pattern=r"^[^\x00]*$")] | None = None
    """The directory of the held-back tests, as written."""
    roles: dict[Annotated[str, AfterValidator(_role_name)], Role] = {}
    """By name, in lower case."""

    @field_validator("setup")
    @classmethod
    def _runnable_or_none(cls, setup: str | None) -> str | None:
        return _runnable([setup])[0] if setup else None

    @field_validator("agents", "window", mode="before")
    @classmethod
    def _no_truth_value(cls, number: object) -> object:
        if isinstance(number, bool):  # pydantic would take `true` for 1.
            raise ValueError(_("give a number"))
        return number

    @field_validator("agents", mode="before")
    @classmethod
    def _no_agents_name(cls, agents: object) -> object:
        if isinstance(agents, list) or (isinstance(agents, str) and agent_names.find(agents)):
            raise ValueError(
                _(
                    "give the number of agents that work at once. {advice}",
                    advice=_where_agent_goes(),
                )
            )
        return agents


def read(top: Path) -> ProjectFile:
    """Read the file at the top of a checkout. With no file, nothing is set."""
    path = top / NAME
    if path.exists() and not path.is_file():
        raise Refusal("bad-config", _("{path} is not a file.", path=path))
    if path.exists() and path.stat().st_size > SIZE_LIMIT:
        message = _(
            "{path} is over the limit of {limit} KiB. Shorten its prompts.",
            path=path,
            limit=SIZE_LIMIT // 1024,
        )
        raise Refusal("too-large", message)
    text, values = read_toml(path)
    try:
        project = ProjectFile.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        # pydantic adds "[key]" to the location when a table's key is wrong, and not its value.
        key = [part for part in problem["loc"] if part != "[key]"]
        raise _refusal(path, text, key, _explained(problem)) from None
    if repeated := _repeated_role(values.get("roles", {})):
        raise _refusal(path, text, ["roles", repeated], _("another role has the same name"))
    return project


def _repeated_role(roles: dict[str, Any]) -> str | None:
    """Return the first name that differs from an earlier one only in its letter case or width."""
    seen: dict[str, str] = {}
    return next((name for name in roles if seen.setdefault(fold(name), name) != name), None)


def _refusal(path: Path, text: str, key: Key, why: str) -> Refusal:
    name = one_line(".".join(part for part in key if isinstance(part, str)), 120)
    return Refusal(
        "bad-config",
        _(
            "{path}, line {line}: {name}: {why}.",
            path=path,
            line=line_of(text, key) or 1,
            name=name,
            why=why,
        ),
    )


def _explained(problem: ErrorDetails) -> str:
    if problem["type"] in ("model_type", "dict_type"):
        return _("write each role as a table, such as [roles.developer]")
    if problem["type"] != "extra_forbidden":
        return problem["msg"].removeprefix("Value error, ")
    *table, key = map(str, problem["loc"])
    words = {fold(each) for each in re.split(r"[-_ ]|(?<=[a-z])(?=[A-Z])", trim(key))}
    if words & _MONEY_WORDS:
        return _(
            "this file cannot set a cap, since whoever can commit to it could then spend your "
            "money. Remove the key, and give --usd or --tokens to `switchboard run`"
        )
    if words & _SANDBOX_WORDS:
        return _(
            "this file cannot change a sandbox, since whoever can commit to it could then reach "
            "your files. Remove the key"
        )
    if not table and key == "agent":
        return _(
            "unknown key. The number that work at once is `agents`. {advice}",
            advice=_where_agent_goes(),
        )
    if table and key == "agents" and not isinstance(problem["input"], int):
        return _("a role's key is `agent`, also for a list")
    if table and key in ProjectFile.model_fields:
        return _("a role has no such key. Move it above the first [roles.…] line")
    known = ", ".join((Role if table else ProjectFile).model_fields)
    return _(
        "unknown key. The keys {whose}are {known}",
        whose=_("of a role ") if table else "",
        known=known,
    )
