"""Choosing a run's models from the person's settings and variables, with no dsh started."""

import json
import os

import pytest

from dsh_switchboard.admin.runs.models import Models, require_usable
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.proxy import host_over
from dsh_switchboard.services.money import prices
from tests.support.fake.dsh import FakeDsh
from tests.support.providers import KEY_VARIABLES

GATEWAY = {"apiKeyEnv": "CORP", "models": [{"id": "Qwen/Big"}, {"id": "claude-opus-5"}]}


def providers(**configured):
    return {"id": "llm-pi-ai", "config": {"providers": configured}}


@pytest.fixture
def find(tmp_path, monkeypatch):
    """Find the models with these variables set, and these files in the person's dsh home."""
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL"))]:
        monkeypatch.delenv(name)
    profile = tmp_path / "dsh" / "profiles" / "web"
    profile.mkdir(parents=True)

    def find(*keys, rows=(), patch=(), files=None, **variables):
        for name, value in (dict.fromkeys(keys, "key") | variables).items():
            monkeypatch.setenv(name, value)
        for name, text in (files or {}).items():
            (tmp_path / "dsh" / name).write_bytes(text.encode())
        (profile / "cordis.patch.yml").write_text(json.dumps(list(rows)))
        (tmp_path / "patch.json").write_text(json.dumps(list(patch)))
        return Models.find(Settings(home=tmp_path), [tmp_path / "patch.json"])

    return find


@pytest.mark.parametrize("variable", ["DEEPSEEK_API_KEY", *KEY_VARIABLES])
def test_each_usual_variable_gives_a_default_model_with_a_price(find, tmp_path, variable):
    route = find(variable).route(None)

    assert route.provider.startswith(KEY_VARIABLES.get(variable, "deepseek"))
    assert prices.of(Settings(home=tmp_path), str(route)).output > 0


def test_with_no_key_the_default_is_that_of_dsh(find):
    models = find(ANTHROPIC_API_KEY="  ")

    assert (str(models.route(None)), models.rows) == ("deepseek-official/deepseek-flash", [])


def test_the_persons_default_wins_and_a_patch_wins_over_that(find):
    chosen = {"provider": "corp", "model": "Qwen/Big", "reasoningEffort": "low"}
    rows = [providers(corp=GATEWAY), {"id": "agent-default-model", "config": chosen}]
    patch = [{"id": "agent-default-model", "config": {"provider": "openai", "model": "gpt-5"}}]

    models = find("CORP", "DEEPSEEK_API_KEY", rows=rows)

    assert models.route(None).model_dump() == models.route("qwen/big").model_dump() == chosen
    assert str(find(rows=rows, patch=patch).route(None)) == "openai/gpt-5"


@pytest.mark.parametrize(
    ("name", "text", "provider"),
    [
        (".env", "\ufeffOPENAI_API_KEY='key'\r\n", "openai"),
        (".credentials.yaml", "version: 1\nrefs: {CORP: key}", "corp"),
        (
            ".credentials.yaml",
            "records: {deepseek-account-platform/default: 1}",
            "deepseek-account",
        ),
    ],
)
def test_keys_and_sign_ins_that_are_saved_in_dsh_count(find, name, text, provider):
    models = find(rows=[providers(corp=GATEWAY)], files={name: text})

    assert models.route(None).provider == provider


@pytest.mark.parametrize(
    ("wanted", "route"),
    [
        ("deepseek/deepseek-flash", "deepseek-official/deepseek-flash"),
        (" DeepSeek-V4-Pro ", "deepseek-official/deepseek-v4-pro"),
        ("OpenAI/GPT-5", "openai/gpt-5"),
        ("gpt-5", "openai/gpt-5"),
        ("qwen/big", "corp/Qwen/Big"),
        ("CORP/qwen/big", "corp/Qwen/Big"),
        ("openrouter/openai/gpt-5", "openrouter/openai/gpt-5"),
        ("claude-opus-5", "corp/claude-opus-5"),
        ("anthropic/claude-opus-5", "corp/claude-opus-5"),
        ("claude-sonnet-5", "anthropic/claude-sonnet-5"),
    ],
)
def test_a_model_is_found_as_people_write_it(find, wanted, route):
    models = find("CORP", "DEEPSEEK_API_KEY", "OPENAI_API_KEY", rows=[providers(corp=GATEWAY)])

    assert str(models.route(wanted)) == route


@pytest.mark.parametrize("wanted", ["", "mystery", "nobody/gpt-5", "openai/"])
def test_a_model_of_no_known_provider_is_refused(find, wanted):
    with pytest.raises(Refusal, match="PROVIDER/MODEL") as refused:
        find("OPENAI_API_KEY").route(wanted)

    assert refused.value.reason == "invalid-model"


def test_variables_add_providers_and_displace_none(find):
    own = {"apiKeyEnv": "MINE", "baseURL": {"__jsExpr": "process.env.ADDRESS"}}

    models = find(
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        ANTHROPIC_BASE_URL="http://127.0.0.1:1",
        patch=[providers(corp=GATEWAY, openai=own)],
    )

    added = {"apiKeyEnv": "ANTHROPIC_API_KEY", "baseURL": "http://127.0.0.1:1"}
    assert models.rows == [providers(corp=GATEWAY, openai=own, anthropic=added)]


@pytest.mark.parametrize("name", [".credentials.yaml", "cordis.patch.yml"])
def test_a_broken_file_is_named_and_not_quoted(find, name):
    with pytest.raises(Refusal, match=name) as refused:
        find(files={name: "refs: [sk-private"})

    assert "sk-private" not in refused.value.message


async def test_a_usual_provider_with_no_key_is_refused_with_its_variable(find):
    host = host_over(FakeDsh({}).transport)

    with pytest.raises(Refusal, match="Set ANTHROPIC_API_KEY"):
        await require_usable(host, find().route("claude-sonnet-5"))
