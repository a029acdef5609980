"""The models that a run chooses, against real dsh's catalog and a stand-in for each provider."""

import json
import os
import uuid
from types import SimpleNamespace
from unittest import mock

import pytest

from dsh_switchboard.admin.runs.models import Models, require_usable
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.harness.driver import offline_rows
from dsh_switchboard.host.models import Route, Turn
from tests.support.providers import KEY_VARIABLES, refusing_provider
from tests.support.relay import relayed

pytestmark = pytest.mark.xdist_group("run-models")


def variables_for(name, address):
    provider = KEY_VARIABLES[name]
    return {
        name: f"key-of-{provider}",
        name.replace("API_KEY", "BASE_URL"): f"{address}/{provider}",
    }


@pytest.fixture(scope="module")
async def bench(model, scratch_root, quick_dsh):
    home = scratch_root / "run-models" / "home"
    home.mkdir(parents=True)
    *offline, providers = offline_rows(model)
    configured = providers["config"]["providers"]
    configured["keyless"] = configured["other"] | {"apiKeyEnv": "UNSET_CREDENTIAL"}
    configured["blank"] = configured["other"] | {"apiKeyEnv": "BLANK_CREDENTIAL"}
    (home / "patch.json").write_text(json.dumps([*offline, providers]))

    def find(variables, *patches):
        with mock.patch.dict(os.environ, variables, clear=True):
            return Models.find(Settings(home=home), patches)

    with refusing_provider() as (address, seen):
        each = {name: variables_for(name, address) for name in KEY_VARIABLES}
        env = {name: value for variables in each.values() for name, value in variables.items()}
        rows = find(env, home / "patch.json").rows
        defaults = {KEY_VARIABLES[name]: find(each[name]).route(None) for name in each}

        def kind(model, home, patch):
            return quick_dsh(model, home, patch=patch + rows, env=env | {"BLANK_CREDENTIAL": " "})

        async with relayed(model, home, kind) as (_, host):
            seen.clear()
            yield SimpleNamespace(host=host, seen=seen, defaults=defaults)


async def test_dsh_knows_each_default_model_and_checking_makes_no_request(bench, model):
    bench.seen.clear()

    for route in bench.defaults.values():
        shouted = route.model_copy(update={"model": route.model.upper()})
        assert await require_usable(bench.host, shouted) == route
    scripted = Route(provider="scripted", model="deepseek-pro", reasoning_effort="low")
    assert await require_usable(bench.host, scripted) == scripted
    assert (bench.seen, model.requests()) == ([], [])


@pytest.mark.parametrize("provider", list(KEY_VARIABLES.values()))
async def test_a_request_goes_to_the_variables_address_with_its_key(bench, tmp_path, provider):
    session = await bench.host.sessions.create(f"session-{uuid.uuid4()}", str(tmp_path), None, None)
    hello = [Turn(role="user", text="Hi")]

    await bench.host.models.complete(session.id, bench.defaults[provider], hello, None, None)

    path, headers = bench.seen[-1]
    assert path.startswith(f"/{provider}/")
    assert f"key-of-{provider}" in headers


@pytest.mark.parametrize(
    ("route", "reason", "remedy"),
    [
        ("keyless/deepseek-flash", "missing-key", "Set UNSET_CREDENTIAL"),
        ("blank/deepseek-flash", "invalid-model", "BLANK_CREDENTIAL is blank"),
        ("anthropic/claude-sonet-5", "invalid-model", "nearest are anthropic/claude-sonnet-5,"),
        ("nobody/deepseek-flash", "invalid-model", "no provider 'nobody'"),
        ("scripted/qwen-flash/high", "invalid-model", "no reasoning effort 'high'"),
    ],
)
async def test_a_route_that_cannot_work_is_refused_with_the_remedy(bench, route, reason, remedy):
    parts = dict(zip(Route.model_fields, route.split("/"), strict=False))

    with pytest.raises(Refusal, match=remedy) as refused:
        await require_usable(bench.host, Route(**parts))

    assert refused.value.reason == reason
