"""Defines and loads the settings, which docs/reference/settings.md describes for users.

A value comes from the first of these that sets it: a flag, a `DSH_SWITCHBOARD_` environment
variable, or `config.toml` in Switchboard's home.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
)
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from dsh_switchboard.core import leftovers, machine
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import Language, _, named, of_locale
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.toml_lines import line_of, read_toml

CONFIG_NAME = "config.toml"

Group = Literal[
    "sessions",
    "mail",
    "domains",
    "teams",
    "models",
    "modes",
    "archive",
    "verify",
    "lessons",
    "skills",
    "plugins",
    "git",
]
"""A group of tools that can be disabled together."""
Action = Literal[
    "force_send",
    "force_claim",
    "force_withdraw",
    "resume",
    "model",
    "default_model",
    "sandbox",
    "preset",
    "directory",
    "always_inject",
    "plugin",
    "budget",
    "checks",
    "take_over",
]
"""What a session may do only if the person approves, or `[approval.rules]` allows it.

For example, `directory` is opening a session outside one's own workspace, and `always_inject` is
putting a skill into every request. `docs/how-to/answer-requests.md` explains each.
"""
Rule = Literal["allow", "ask", "deny"]

# A value with this validator is accepted in any letter case.
_FOLDED = BeforeValidator(lambda word: fold(word) if isinstance(word, str) else word)
# The names of machines and projects go into indexes, and PostgreSQL limits an entry's size.
KEY_LIMIT = 255
_IndexedName = Annotated[str, Field(max_length=KEY_LIMIT)]
UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
"""A path that the person wrote, made absolute and with any `~` expanded."""


class _Section(BaseModel):
    """The base class of a `[section]` of config.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class ToolSettings(_Section):
    disabled: list[Annotated[Group, _FOLDED]] = ["git"]
    profile: Annotated[Literal["full", "lean"], _FOLDED] = "full"
    """With `lean`, a model is offered a few tools, one of which calls the rest by name."""


class ApprovalSettings(_Section):
    wait_seconds: float = Field(120, ge=0, le=3600)
    """How long a tool call waits for the person's answer."""
    rules: dict[Annotated[Action, _FOLDED], Annotated[Rule, _FOLDED]] = {}


class MailSettings(_Section):
    loop_round_trips: int = Field(8, ge=1)
    """How often sessions may answer each other with no work between, before their mail waits."""


class SessionSettings(_Section):
    share_logs: bool = False
    """Whether sessions in other dsh homes may read the logs of this one's sessions."""


class LessonSettings(_Section):
    hints: bool = False
    """Whether the result of a failed shell command names a lesson that matches the failure."""


class RouteSettings(_Section):
    provider: str
    model: str
    reasoning_effort: str | None = None


class DomainSettings(_Section):
    index_file: UserPath | None = None
    """A JSON file, written by another tool, that labels sessions with domains."""
    domains_file: UserPath | None = None
    """A JSON file of domains' owners, which is kept in step with the store for other tools."""
    session_permission: Annotated[
        Literal["read-only", "workspace-write", "danger-full-access"], _FOLDED
    ] = "workspace-write"
    """The widest sandbox that a new domain session gets without the person's approval."""
    session_model: RouteSettings | None = None
    """The model of a new domain session. With None, it is dsh's default."""


class SeriesSettings(_Section):
    """A family of models. Of two models that have no price, its tiers show which is dearer."""

    match: list[str]
    """The words in a model's id that place it in this series."""
    tiers: list[str]
    """The words in a model's id that give its rank, from the cheapest to the dearest."""


class ModelSettings(_Section):
    series: dict[str, SeriesSettings] = {}
    plan: str | None = None
    """The provider whose subscription the person pays for.

    Models go through it if they are of a series in `series`, or of a built-in one such as Claude.
    """
    plan_provider: dict[str, str] = {}
    """By series, a provider to use in place of `plan`."""


def _no_boolean(value: object) -> object:
    # pydantic would take `false` and `true` for prices of 0 and 1.
    if isinstance(value, bool):
        raise ValueError(_("give a number"))
    return value


Dollars = Annotated[
    float, Field(ge=0, le=1_000_000, allow_inf_nan=False), BeforeValidator(_no_boolean)
]


class PriceSettings(_Section):
    """A model's prices in dollars for a million tokens. A missing cache price equals `input`."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_language(tag: object) -> object:
    """Turn a tag such as `zh-CN` into a language. An unknown tag is left for pydantic to refuse."""
    if not isinstance(tag, str):
        return tag
    language = named(tag)
    # `named` gives English for any tag that it does not know.
    is_unknown = language == "en" and not fold(tag).startswith("en")
    return tag if is_unknown else language


class NotifySettings(_Section):
    """Where the person is told that something needs them: URLs to send to, or a command to run."""

    urls: Annotated[list[SecretStr], BeforeValidator(_as_list)] = []
    command: str | list[str] | None = None


def home_directory() -> Path:
    """Return Switchboard's home, which holds the settings, the default store and the log."""
    chosen = os.environ.get("DSH_SWITCHBOARD_HOME", "").strip()
    return Path(chosen or "~/.dsh-switchboard").expanduser().absolute()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DSH_SWITCHBOARD_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
    )

    home: UserPath
    db: SecretStr | None = None
    """The address of a PostgreSQL database. With None, the store is a SQLite file in the home."""
    machine: _IndexedName | None = None
    """This machine's name in the store. With None, `core.machine` chooses it."""
    projects: dict[UserPath, Annotated[_IndexedName, _FOLDED]] = {}
    """By directory, the name of the project that it belongs to, in place of the derived name."""
    tools: ToolSettings = ToolSettings()
    approval: ApprovalSettings = ApprovalSettings()
    mail: MailSettings = MailSettings()
    sessions: SessionSettings = SessionSettings()
    domains: DomainSettings = DomainSettings()
    lessons: LessonSettings = LessonSettings()
    models: ModelSettings = ModelSettings()
    prices: dict[Annotated[str, _FOLDED], PriceSettings] = {}
    """The person's own prices, by model. They win over those that Switchboard ships with."""
    notify: NotifySettings = NotifySettings()
    language: Annotated[Language, BeforeValidator(_as_language)] = Field(default_factory=of_locale)

    @property
    def machine_name(self) -> str:
        return self.machine or machine.name(self.home)

    @property
    def dsh_home(self) -> Path:
        """The home directory of the bundled dsh.

        It is never `~/.dsh` unless `DSH_HOME` says so, since the bundled dsh could migrate the logs
        of the user's own dsh to a format that the latter cannot read. In a run's own dsh, it is
        still the person's: the run's lies inside `home`.
        """
        chosen = os.environ.get(leftovers.PERSONS_HOME_VARIABLE) or os.environ.get("DSH_HOME", "")
        chosen = chosen.strip()
        return Path(chosen).expanduser().absolute() if chosen else self.home / "dsh"

    def replace_prices(self, prices: dict[str, PriceSettings]) -> None:
        """Change the prices in place, although the settings are otherwise frozen.

        Prices are the one setting that takes effect without a restart.
        """
        vars(self)["prices"] = prices

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Tell pydantic where values come from, the strongest source first."""
        home = init_settings()["home"]
        from_file = InitSettingsSource(settings_cls, _read_config(home / CONFIG_NAME))
        return init_settings, env_settings, from_file


def _read_config(path: Path) -> dict[str, Any]:
    text, values = read_toml(path)
    if "home" in values:
        line = line_of(text, ["home"]) or 1
        message = _(
            "{path} cannot set home, at line {line}. Use DSH_SWITCHBOARD_HOME.",
            path=path,
            line=line,
        )
        raise Refusal("bad-config", message)
    return values


def _described(problem: ErrorDetails, path: Path) -> str:
    """Describe a wrong setting, with the variable or the line that sets it.

    The value is left out, since it may be a database password.
    """
    # pydantic adds "[key]" to the location when a table's key is wrong, and not its value.
    key = [part for part in problem["loc"] if part != "[key]"]
    what = _("unknown key") if problem["type"] == "extra_forbidden" else problem["msg"]
    text = f"{'.'.join(map(str, key))}: {what}"
    set_variables = {name.upper() for name, value in os.environ.items() if value}
    # A variable can set the key itself, or any section that contains it.
    for end in range(len(key), 0, -1):
        name = "DSH_SWITCHBOARD_" + "__".join(map(str, key[:end])).upper()
        if name in set_variables:
            return _("{text} (in {name})", text=text, name=name)
    with suppress(OSError, ValueError):  # The file may have changed since it was read.
        if line := line_of(path.read_text(encoding="utf-8-sig"), key):
            return _("{text} (at line {line})", text=text, line=line)
    return text


def persons_language() -> Language:
    """Return the language of the settings or, if those cannot be read, that of the locale."""
    try:
        return Settings(home=home_directory()).language
    except (Refusal, SettingsError, ValidationError):
        return of_locale()


def load_settings(home: Path | None = None) -> Settings:
    """Read the settings, creating the home directory if it is new."""
    home = home or home_directory()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(
            "bad-config", _("{path} cannot be created: {why}.", path=home, why=error.strerror)
        ) from error
    try:
        return Settings(home=home)
    except SettingsError as error:
        raise Refusal(
            "bad-config", _("A DSH_SWITCHBOARD_ variable is wrong: {error}", error=error)
        ) from error
    except ValidationError as error:
        path = home / CONFIG_NAME
        problems = "; ".join(_described(problem, path) for problem in error.errors())
        raise Refusal(
            "bad-config",
            _(
                "Wrong setting in {path} or the environment: {problems}",
                path=path,
                problems=problems,
            ),
        ) from None
