"""Chooses a run's models with no dsh started, and checks their keys with no model request.

The providers are DeepSeek, which dsh has built in, those that the person has set up in dsh or in a
`--patch` file, and each well-known one whose usual variable holds a key.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dsh_switchboard.admin.runs.own_dsh_config import PersonsDsh
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.launcher import Row
from dsh_switchboard.core.patches import EXPRESSION
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import fold
from dsh_switchboard.host.facets import Host
from dsh_switchboard.host.models import Route


@dataclass(frozen=True)
class _Vendor:
    """A provider that dsh knows by its id alone."""

    key_variable: str
    default_model: str
    model_pattern: str | None = None
    """How the ids of the models that it makes begin."""
    gateway_api: str | None = None
    """The one protocol to use at another address, where its models otherwise use several."""


# A run with no model named takes the first of these that has a key.
_VENDORS = {
    "deepseek": _Vendor("DEEPSEEK_API_KEY", "deepseek-flash", "deepseek-"),
    "anthropic": _Vendor("ANTHROPIC_API_KEY", "claude-sonnet-5-5", "claude-"),
    "openai": _Vendor("OPENAI_API_KEY", "gpt-6.1-sol", r"gpt-|o\d"),
    "google": _Vendor("GEMINI_API_KEY", "gemini-3.8-flash", "gemini-"),
    "xai": _Vendor("XAI_API_KEY", "grok-4.7", "grok-"),
    "moonshotai": _Vendor("MOONSHOT_API_KEY", "kimi-k2.7-code", "kimi-"),
    "zai": _Vendor("ZAI_API_KEY", "glm-5.3", "glm-"),
    "minimax": _Vendor("MINIMAX_API_KEY", "MiniMax-M3", "minimax-"),
    "mistral": _Vendor("MISTRAL_API_KEY", "devstral-2512", "(code|dev|magi|mini|mi)stral"),
    "groq": _Vendor("GROQ_API_KEY", "qwen/qwen3.8-27b"),
    "openrouter": _Vendor(
        "OPENROUTER_API_KEY", "deepseek/deepseek-v4.1-flash", gateway_api="openai-completions"
    ),
}
# dsh reaches DeepSeek through two providers of its own: with a key, and with a signed-in account.
_DEEPSEEK = "deepseek-official"
_DEEPSEEK_ACCOUNT = "deepseek-account"
_DEEPSEEK_MODELS = ("deepseek-flash", "deepseek-v4-pro")
_ACCOUNT_RECORD = "deepseek-account-platform/default"
_OTHERS_ROW = "llm-pi-ai"
"""The plugin of dsh that serves every other provider."""


def _vendor_of(provider: str) -> str:
    return "deepseek" if provider in (_DEEPSEEK, _DEEPSEEK_ACCOUNT) else fold(provider)


@dataclass(frozen=True)
class _Provider:
    """A provider that the run's dsh will have."""

    id: str
    has_key: bool
    """Whether a key is there for it, or it needs none."""
    models: Sequence[str] = ()
    """The models that its settings list. With none, it has those of dsh's own catalog."""

    def listed(self, model: str) -> str | None:
        """Return the settings' spelling of a model, if they list it."""
        return next((each for each in self.models if fold(each) == fold(model)), None)

    def route_to(self, model: str) -> Route:
        return Route(provider=self.id, model=self.listed(model) or fold(model))

    def default_model(self) -> str | None:
        vendor = _VENDORS.get(_vendor_of(self.id))
        if vendor and (not self.models or self.listed(vendor.default_model)):
            return vendor.default_model
        return next(iter(self.models), None)


def _saved_credentials(persons: PersonsDsh) -> set[str]:
    """Return the names of the keys and sign-ins that the person has saved in dsh."""
    config = persons.credentials_config()
    path = Path(str(config.get("path") or Path(str(config["dshHome"]), ".credentials.yaml")))
    try:
        saved = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        # An older dsh wrote its keys at the top level.
        return {*saved, *(saved.get("refs") or ()), *(saved.get("records") or ())}
    except FileNotFoundError:
        return set()
    except (OSError, yaml.YAMLError, RecursionError, AttributeError, TypeError):
        # The error's own text is left out, since it can quote a key.
        raise Refusal(
            "bad-config", _("{path} cannot be read as dsh's credentials.", path=path)
        ) from None


def _listed_models(config: dict[str, Any]) -> list[str]:
    models = config.get("models")
    entries = models if isinstance(models, list) else []
    return [str(each["id"]) for each in entries if isinstance(each, dict) and "id" in each]


def _built_in(persons: PersonsDsh, credentials: set[str]) -> Iterator[_Provider]:
    """Yield dsh's own two providers, unless they are turned off."""
    if (row := persons.row("llm-deepseek")).get("disabled") is not True:
        variable = str(row["config"].get("apiKeyEnv", _VENDORS["deepseek"].key_variable))
        models = _listed_models(row["config"]) or _DEEPSEEK_MODELS
        yield _Provider(_DEEPSEEK, variable in credentials, models)
    if persons.row("llm-deepseek-account").get("disabled") is not True:
        yield _Provider(_DEEPSEEK_ACCOUNT, _ACCOUNT_RECORD in credentials, _DEEPSEEK_MODELS)


def _provider(id_: str, config: dict[str, Any], credentials: set[str]) -> _Provider:
    """Describe one of the other providers, from its settings."""
    if "apiKeyEnv" in config:
        has_key = str(config["apiKeyEnv"]) in credentials
    elif (vendor := _VENDORS.get(id_)) and "baseURL" not in config:
        has_key = bool({vendor.key_variable, f"{_OTHERS_ROW}/{id_}"} & credentials)
    else:
        has_key = True  # It is a local server, or has a sign-in of its own.
    return _Provider(id_, has_key, _listed_models(config))


def _from_variables(persons: PersonsDsh, credentials: set[str]) -> dict[str, Row]:
    """Return the settings of each well-known provider, but DeepSeek, whose variable has a key."""
    found = {}
    for id_, vendor in _VENDORS.items():
        if id_ == "deepseek" or vendor.key_variable not in credentials:
            continue
        found[id_] = {"apiKeyEnv": vendor.key_variable}
        address_variable = vendor.key_variable.replace("_API_KEY", "_BASE_URL")
        if address := persons.environment.get(address_variable, "").strip():
            found[id_]["baseURL"] = address
            if vendor.gateway_api:
                found[id_]["api"] = vendor.gateway_api
    return found


def _persons_default(persons: PersonsDsh) -> Route | None:
    config = persons.row("agent-default-model")["config"]
    if not config:
        return None
    try:
        return Route.model_validate(config)
    except ValueError:
        return None  # It is an expression, which only dsh can work out.


@dataclass(frozen=True)
class Models:
    """The models that a run can use."""

    rows: list[Row]
    """The rows that add the providers whose keys are in variables, for `own_dsh.running`."""
    _providers: list[_Provider]
    """Those with a key come first, and among them the one that has the default model."""
    _default: Route | None

    @classmethod
    def find(cls, settings: Settings, patches: Sequence[Path]) -> "Models":
        """Read the person's dsh settings, the `--patch` files and the environment."""
        persons = PersonsDsh.read(settings.dsh_home, patches)
        variables = {name for name, value in persons.environment.items() if value.strip()}
        credentials = variables | _saved_credentials(persons)
        providers = list(_built_in(persons, credentials))
        rows = []
        if (row := persons.row(_OTHERS_ROW)).get("disabled") is not True:
            configured = row["config"].get("providers") or {}
            # Nothing can be read from an expression, or added to it.
            if isinstance(configured, dict) and EXPRESSION not in (*configured, *row["config"]):
                usual = _from_variables(persons, credentials)
                added = {id_: config for id_, config in usual.items() if id_ not in configured}
                if added:  # A row replaces the whole of a `config`, so it repeats the person's.
                    merged = row["config"] | {"providers": configured | added}
                    rows.append({"id": _OTHERS_ROW, "config": merged})
                for id_, config in (configured | added).items():
                    given = config if isinstance(config, dict) else {}
                    providers.append(_provider(str(id_), given, credentials))
        default = _persons_default(persons)
        providers.sort(key=lambda it: (not it.has_key, not default or it.id != default.provider))
        return cls(rows, providers, default)

    def route(self, wanted: str | None) -> Route:
        """Return the route for `provider/model` or a model's id, or with None for the default.

        Whether dsh has that model, and a key for it, is left to `require_usable`.
        """
        if wanted is None:
            return self._default or self._first_with_a_key()
        route = self._named(wanted.strip())
        # The person's default model keeps the reasoning effort that they chose for it.
        return self._default if self._default and str(self._default) == str(route) else route

    def has_key(self, route: Route) -> bool:
        return any(each.has_key for each in self._providers if each.id == route.provider)

    def require_key(self, route: Route) -> None:
        """Refuse the route of someone who has no key at all. Any other is left to dsh to judge."""
        if route.provider == _DEEPSEEK and not self.has_key(route):
            raise _no_key(route, _VENDORS["deepseek"].key_variable)

    def _first_with_a_key(self) -> Route:
        for provider in self._providers:
            if provider.has_key and (model := provider.default_model()):
                return Route(provider=provider.id, model=model)
        return Route(provider=_DEEPSEEK, model=_VENDORS["deepseek"].default_model)

    def _named(self, wanted: str) -> Route:
        prefix, _slash, model = (part.strip() for part in fold(wanted).partition("/"))
        if model:
            # `deepseek` stands for whichever of its providers has a key.
            named = [it for it in self._providers if prefix in (fold(it.id), _vendor_of(it.id))]
            routes = [(it.has_key, it.route_to(model)) for it in named]
        else:
            routes = []
        routes += [(it.has_key, it.route_to(wanted)) for it in self._providers if it.listed(wanted)]
        if model and prefix in _VENDORS:
            # A project's file may name the maker of a model that this person gets from a gateway.
            if not named:
                listing = (it for it in self._providers if it.listed(model))
                routes += [(it.has_key, it.route_to(model)) for it in listing]
            routes.append((False, Route(provider=prefix, model=model)))
        elif "/" not in wanted:
            routes += self._from_makers(prefix)
        if routes:
            return max(routes, key=lambda pair: pair[0])[1]  # The first of those with a key wins.
        known = dict.fromkeys([*(it.id for it in self._providers if it.has_key), *_VENDORS])
        raise Refusal(
            "invalid-model",
            _(
                "No provider is known for the model {model}. Name it as PROVIDER/MODEL, where "
                "PROVIDER is one of {known}, or one that you add in `switchboard web`. For Claude "
                "Code or Codex, give --agent too.",
                model=repr(wanted),
                known=", ".join(known),
            ),
        )

    def _from_makers(self, model: str) -> Iterator[tuple[bool, Route]]:
        """Yield the routes to a model that its name suggests, each with whether it has a key."""
        for id_, vendor in _VENDORS.items():
            if vendor.model_pattern and re.match(vendor.model_pattern, model):
                own = (it for it in self._providers if _vendor_of(it.id) == id_)
                yield from ((it.has_key, it.route_to(model)) for it in own)
                yield False, Route(provider=id_, model=model)


def _no_key(route: Route, variable: str | None) -> Refusal:
    in_dsh = _("in the settings of `switchboard web`")
    remedy = (
        _("Set {variable}, or save the key {in_dsh}.", variable=variable, in_dsh=in_dsh)
        if variable
        else _("Sign in {in_dsh}.", in_dsh=in_dsh)
    )
    if route.provider == _DEEPSEEK:  # This is also the route of someone who has no key at all.
        remedy += _(" ANTHROPIC_API_KEY, OPENAI_API_KEY and others serve their own models.")
    return Refusal(
        "missing-key", _("There is no key for {route}. {remedy}", route=route, remedy=remedy)
    )


async def require_usable(host: Host, route: Route) -> Route:
    """Return a route as dsh spells it, or refuse unless dsh has that model and a key for it."""
    provider = await host.models.provider(route.provider)
    if provider is None:
        if route.provider in _VENDORS and route.provider != "deepseek":
            raise _no_key(route, _VENDORS[route.provider].key_variable)
        raise Refusal(
            "invalid-model",
            _(
                "dsh has no provider {provider}: it is turned off, or its settings are wrong. "
                "Correct that in `switchboard web` or the --patch file, or choose another --model.",
                provider=repr(route.provider),
            ),
        )
    if provider.error:
        raise Refusal(
            "invalid-model", _("dsh cannot use {route}: {error}", route=route, error=provider.error)
        )
    if not provider.models:  # dsh lists no model of a provider that lacks its key.
        raise _no_key(route, provider.key_variable)
    by_name = {fold(each.id): each for each in provider.models}
    model = by_name.get(fold(route.model))
    if model is None:
        nearest = difflib.get_close_matches(fold(route.model), by_name, n=5, cutoff=0)
        choices = ", ".join(f"{provider.id}/{by_name[name].id}" for name in nearest)
        raise Refusal(
            "invalid-model",
            _("dsh has no model {route}. The nearest are {choices}.", route=route, choices=choices),
        )
    if route.reasoning_effort and route.reasoning_effort not in model.efforts:
        raise Refusal(
            "invalid-model",
            _(
                "{route} has no reasoning effort {effort}. Choose the default model again in "
                "`switchboard web`.",
                route=route,
                effort=repr(route.reasoning_effort),
            ),
        )
    return route.model_copy(update={"model": model.id})
