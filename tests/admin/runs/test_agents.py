"""Which agent and model each role of a run gets, from the flags and switchboard.toml."""

import pytest

from dsh_switchboard.admin.runs import preview, request, result
from dsh_switchboard.admin.runs.starting import Start
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.entrypoints.cli import run_flow
from dsh_switchboard.features.teams.runs import Rules
from dsh_switchboard.services import plans
from tests.support.runs import checklist

pytestmark = pytest.mark.usefixtures("installed_clients")

DSH, PRO = "scripted/deepseek-flash", "scripted/deepseek-pro"
CLAUDE, OPUS = "claude-code/claude-sonnet-5-5", "claude-code/claude-opus-5"
CODEX, GPT = "codex/gpt-6.1-sol", "codex/gpt-5"
MIXED = 'developer.agent = "claude-code"\nreviewer.agent = "codex"'
BOTH = 'developer.agent = ["claude-code", "codex"]'


@pytest.fixture
def order_for(runs):
    def order_for(roles, *, to_plan=False, **flags):
        runs.shop.write("switchboard.toml", f"[roles]\n{roles}\n")
        limit = request.Limit(unit="usd", amount=10**9)
        chosen = request.Flags(limit=limit, patches=[runs.patch], review=True, **flags)
        if to_plan:
            return request.order_to_plan(order_for.settings, runs.shop.path, "Coupons", chosen)
        plan = plans.parse(checklist("A"), "PLAN.md")
        return request.order_to_run(order_for.settings, runs.shop.path, plan, chosen)

    order_for.settings = Settings(home=runs.root / "home")
    return order_for


@pytest.mark.parametrize(
    ("roles", "flags", "developer", "reviewer"),
    [
        ("", {"agent": "codex"}, [CODEX], [CODEX]),
        (MIXED, {}, [CLAUDE], [CODEX]),
        (MIXED, {"agent": "dsh"}, [DSH], [DSH]),
        (MIXED, {"models": ["Opus"]}, [OPUS], [CODEX]),
        (MIXED, {"models": ["gpt-5"]}, [CLAUDE], [GPT]),
        (MIXED, {"models": ["Codex/GPT-5"]}, [GPT], [GPT]),
        ("", {"agent": "claude-code", "models": ["anthropic/claude-opus-5"]}, [OPUS], [OPUS]),
        ("", {"agent": "codex", "models": ["Own-Model"]}, ["codex/Own-Model"], ["codex/Own-Model"]),
        ("", {"models": ["codex/qwen/Big"]}, ["codex/qwen/Big"], ["codex/qwen/Big"]),
        (f'developer.model = "{PRO}"', {"agent": "codex"}, [CODEX], [CODEX]),
        ('developer.model = "deepseek-pro"', {"agent": "codex"}, [CODEX], [CODEX]),
        ('developer.model = "anthropic/claude-opus-5"', {"agent": "claude-code"}, [OPUS], [OPUS]),
        ('developer.model = "claude-code/opus"', {}, [OPUS], [OPUS]),
        ('developer = {agent = "claude", model = "opus"}', {"agent": "dsh"}, [DSH], [DSH]),
        (
            'developer.model = "openai/gpt-5"\nreviewer.agent = "codex"',
            {},
            ["openai/gpt-5"],
            [CODEX],
        ),
        ('reviewer.agent = "codex"', {"models": [PRO]}, [PRO], [CODEX]),
        ('developer.agent = "codex"\nreviewer.model = "deepseek-pro"', {}, [CODEX], [PRO]),
        (
            f'{BOTH}\ndeveloper.model = "opus"\nreviewer.model = "gpt-5"',
            {},
            [OPUS, CODEX],
            [OPUS, GPT],
        ),
        (f'{BOTH}\nreviewer.model = "codex/gpt-5"', {}, [CLAUDE, CODEX], [GPT]),
        (
            f'developer = {{agent = ["codex", "dsh"], model = "{PRO}"}}',
            {},
            [CODEX, PRO],
            [CODEX, PRO],
        ),
    ],
)
def test_a_model_goes_only_to_the_agent_that_it_is_meant_for(
    order_for, roles, flags, developer, reviewer
):
    chosen = order_for(roles, **flags).rules.roles

    routes = [list(map(str, chosen[name].routes)) for name in ("developer", "reviewer")]
    assert routes == [developer, reviewer]


@pytest.mark.parametrize(
    ("roles", "flags", "developer", "reviewer"),
    [
        (
            f'developer.model = [" {DSH} ", "", "{PRO}", "{PRO}"]',
            {},
            [[DSH], [PRO]],
            [[DSH], [PRO]],
        ),
        (f'developer.model = ["{DSH}", "{PRO}"]', {"models": [DSH]}, [[DSH]], [[DSH]]),
        (f'developer.model = ["{DSH}", "{PRO}"]', {"agent": "codex"}, [[CODEX]], [[CODEX]]),
        (
            f'developer.model = ["{DSH}", "claude-code/opus"]\nreviewer.model = "{PRO}"',
            {},
            [[DSH], [OPUS]],
            [[PRO]],
        ),
        ('reviewer.agent = "codex"', {"models": [DSH, PRO]}, [[DSH], [PRO]], [[CODEX]]),
        ("", {"models": [DSH, GPT]}, [[DSH], [GPT]], [[DSH], [GPT]]),
        (
            f'{BOTH}\ndeveloper.model = ["gpt-5", "opus"]\nreviewer.agent = "dsh"',
            {},
            [[GPT, OPUS], [OPUS, GPT]],
            [[DSH]],
        ),
    ],
)
def test_a_list_of_models_gives_a_role_its_steps(order_for, roles, flags, developer, reviewer):
    chosen = order_for(roles, **flags).rules.roles

    steps = [chosen[name].steps for name in ("developer", "reviewer")]
    assert [[list(map(str, it.routes)) for it in each] for each in steps] == [developer, reviewer]


@pytest.mark.parametrize(
    ("roles", "flags", "said"),
    [
        ("", {"agent": "codex", "models": ["opus"]}, "not a model of Codex.*--agent claude-code"),
        ("", {"agent": "dsh", "models": [GPT]}, "not a model of dsh.*--agent codex"),
        (MIXED, {"models": [PRO]}, "not a model of Claude Code or Codex.*--agent dsh"),
        ("", {"models": ["opus"]}, "give --agent too"),
    ],
)
def test_a_model_that_no_agent_of_the_run_has_is_refused(order_for, roles, flags, said):
    with pytest.raises(Refusal, match=said):
        order_for(roles, **flags)


def test_only_the_roles_with_work_need_their_clients(order_for, installed_clients):
    installed_clients.remove("codex")

    request.require_clients(order_for('frontend.agent = "codex"'))
    for order in (order_for(BOTH), order_for(BOTH, to_plan=True)):
        with pytest.raises(Refusal, match="Install codex") as refused:
            request.require_clients(order)
        assert refused.value.reason == "client-missing"


def test_the_commands_refuse_a_missing_client_before_they_ask(runs, installed_clients, monkeypatch):
    installed_clients.clear()
    monkeypatch.chdir(runs.shop.path)
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(runs.root / "home"))
    flags = request.Flags(limit=None, no_check=True, agent="codex")

    with pytest.raises(Refusal, match="Install codex"):
        run_flow.run(plans.parse(checklist("A"), "-"), flags, run_flow.Manner(dry_run=True))
    with pytest.raises(Refusal, match="Install codex"):
        run_flow.plan("Coupons", flags, yes=True)


@pytest.mark.parametrize("written", ['"codex/mystery"', '["opus", "codex/mystery"]'])
def test_a_fallback_or_a_dearer_model_needs_a_price_too(order_for, written):
    order = order_for(f"{BOTH}\ndeveloper.model = {written}")

    with pytest.raises(Refusal, match="codex/mystery has no known price"):
        request.require_prices(order_for.settings, order)


def test_the_preview_names_each_roles_agents(order_for):
    shown = preview.of_run(order_for.settings, Start(order_for(f'{BOTH}\nreviewer.agent = "dsh"')))

    assert (
        "Run by: Claude Code, and at a usage limit Codex (developer)\n        dsh (reviewer)\n"
    ) in shown
    assert f"{CLAUDE} (developer): $" in shown and f"{CODEX} (developer): $" in shown


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "PLAN.md", "--agent", "4"], "--agents 4"),
        (["run", "PLAN.md", "--agents", "Claude Code"], "--agent claude-code?"),
        (["run", "PLAN.md", "--agents", "17"], "from 1 to 16"),
        (["run", "PLAN.md", "--model", "a, b"], "names several models"),
        (["run", "PLAN.md", "--window", "0"], "--window"),
        (["plan", "Coupons", "--agent", "cursor"], "dsh, claude-code or codex"),
    ],
)
def test_a_slip_in_the_flags_is_explained(runs, words, said):
    done = runs.cli.run(*words, "--usd", 1)

    assert done.returncode == 2 and said in " ".join(done.stderr.replace("│", "").split())


def test_rules_that_an_older_version_has_stored_still_load():
    role = {"route": {"provider": "a", "model": "b", "reasoningEffort": None}, "prompt": ""}

    rules = Rules.model_validate({"roles": {"developer": role}, "agents": 4, "review": False})

    assert [route.agent for route in rules.role("developer").routes] == ["dsh"]


@pytest.mark.slow_on_server
async def test_codex_reviews_the_work_of_claude_code_and_dsh_needs_no_key(
    fake_run, world, monkeypatch
):
    async def no_provider(id):
        return None

    monkeypatch.setattr(world.dsh.models, "provider", no_provider)
    fake_run.shop.write("switchboard.toml", '[roles]\ndeveloper.agent = ["codex", "dsh"]')
    with pytest.raises(Refusal, match="dsh has no provider"):
        await fake_run.launch("A")
    fake_run.shop.write("switchboard.toml", f"[roles]\n{MIXED}")
    await fake_run.launch("A")

    await fake_run.do("t1", {"a": "1"})
    await fake_run.agent("review-t1")

    staff = (await fake_run.staff()).values()
    assert [(str(each.rights.route), each.rights.preset) for each in staff] == [
        (CLAUDE, None),
        (CODEX, None),
    ]
    assert result.as_object(await fake_run.result())["tasks"][0]["agent"] == "claude-code"


@pytest.mark.slow_on_server
async def test_a_run_goes_on_with_another_agent_which_is_told_the_whole_task(fake_run):
    await fake_run.launch(["A", "In cents."], ["B", "In blue."], parallel=True, review=True)
    at_work = await fake_run.agent("t1-developer")
    (at_work.copy / "begun").write_text("1")
    await fake_run.do("t2", {"b": "1"})
    await fake_run.agent("review-t2")

    shown = await fake_run.launch(parallel=True, review=True, agent="codex")

    assert "the role developer was run by: dsh" in shown
    assert ((await fake_run.agent("t1-developer", "In cents.")).copy / "begun").exists()
    await fake_run.judge("review-t2", "t2", notes="Darker.")
    assert "In blue." in (await fake_run.agent("t2-developer", "Darker.")).read
    assert {each.agent for each in (await fake_run.staff()).values()} == {"codex"}
