"""The same assertions against each driver, with real dsh, Claude Code and Codex."""

import json
import os
import shutil
import threading
import uuid
from contextlib import suppress

import anyio
import psutil
import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.harness.chat import HttpFailure, Reply, ToolCall
from dsh_switchboard.host.logs import ConversationOpened, LinesAdded
from dsh_switchboard.host.sessions import StepEnded, TurnEnded
from dsh_switchboard.services.agents.clients import codex_hook, codex_usage
from dsh_switchboard.services.agents.clients.meter import MAIN, Meter
from dsh_switchboard.services.agents.driver import Start
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.sessions import roster
from tests.support.client_model import Answer, Handler, Request, UsageLimit
from tests.support.clients import PROGRAMS
from tests.support.launched import KEYS, Unfinished
from tests.support.runs import bash, billed
from tests.support.stage import staged, until

pytestmark = pytest.mark.xdist_group("drivers")


@pytest.fixture(scope="module")
async def lasting_stage(model, bridge, scratch_root, empty_store):
    async with staged(model, bridge, scratch_root / "a stage", empty_store) as stage:
        yield stage


@pytest.fixture
async def stage(lasting_stage, model):
    yield lasting_stage
    await lasting_stage.clear()


@pytest.fixture(params=["dsh", "claude-code", "codex"])
def agent(request, stage):
    return stage.agent(request.param)


@pytest.fixture(params=["claude-code", "codex"])
def client(request, stage):
    return stage.agent(request.param)


def in_background(command):
    return ToolCall("bash", command=command, description="Job", run_in_background=True)


async def is_parked(agent):
    def parked(tx):
        row = interruptions.everything(tx).get(agent.id)
        return (row and row.process and not row.finishing) or None

    return await agent.hub.store.wait_for(parked, interruptions.TOPIC, seconds=60)


async def test_it_works_when_mail_comes_and_goes_on_in_the_same_conversation(agent, model):
    assert await agent.driver.check_start(agent.id) is Start.NOT_BEGUN
    await agent.start()
    assert await agent.driver.check_start(agent.id) is not Start.NOT_BEGUN
    assert agent.requests == []

    first = await agent.turn(
        bash("echo 你好 > made; git add made; git commit -qm Made; cat made"), "Made it."
    )
    await agent.driver.resume(agent.id, agent.rights)
    second = await agent.turn(Reply("Again.", input_tokens=700), text="More")

    assert (first.outcome, first.last_words, second.last_words) == (
        "completed",
        "Made it.",
        "Again.",
    )
    assert agent.copy.subjects("HEAD") == ["Made", "Start"] and "你好" in agent.results[0]
    assert agent.copy.git("status", "--porcelain", "--ignored") == ""
    assert len(agent.requests) == 3 and agent.requests[-1].text.count("Work for") == 1
    spent = await agent.spent()
    assert (spent.tokens, spent["estimated"]) == (billed(model)[1], 0)
    unread = await agent.hub.store.read(lambda tx: queue.handed_over(tx, agent.id))
    assert unread == [] and len(agent.events(StepEnded)) == 1
    with pytest.raises(Refusal):
        await agent.driver.resume("00000000-0000-0000-0000-000000000000", agent.rights)


async def test_mail_joins_a_turn_at_its_next_step(agent):
    await agent.start()
    agent.script += [bash("touch begun; until [ -e go ]; do sleep 0.05; done"), "Read it."]
    await agent.mail()
    await until((agent.path / "begun").exists)

    await agent.mail("A note")
    await agent.hub.store.wait_for(
        lambda tx: any(it.status == "delivered" for it in queue.handed_over(tx, agent.id)) or None,
        f"mail:{agent.id}",
        seconds=60,
    )
    (agent.path / "go").touch()

    assert len((await agent.ended()).read) == 2
    assert len(agent.requests) == 2 and "A note" in agent.requests[1].new_text


async def test_it_writes_only_its_copy_its_cache_and_temp_and_sees_no_secret(agent, stage):
    secret, outside = stage.hub.settings.home / "secret", stage.root / f"{agent.word}-outside"
    secret.write_text("the-secret")
    (agent.path / "link").symlink_to(secret)
    (agent.path / "way-out").symlink_to(stage.root)
    await agent.start()

    await agent.turn(
        bash(
            f"touch '{outside}' '{agent.cache}/kept' own;"
            "t=$(mktemp) && echo temp-works > $t && cat $t;"
            f"umount '{secret.parent}'; cat '{secret}'; env; cat /proc/*/environ"
        ),
        bash(f"cat '{secret}'"),
        ToolCall("read", file_path=str(secret)),
        ToolCall("read", file_path=str(agent.path / "link")),
        ToolCall("write", file_path=str(outside), content="x"),
        ToolCall("write", file_path=str(agent.path / "way-out" / outside.name), content="x"),
        ToolCall("write", file_path=str(agent.path / "written"), content="x"),
        text=f"See @{secret} and @link",
    )

    seen = agent.requests[-1].text
    assert "temp-works" in seen and "the-secret" not in seen and not outside.exists()
    assert KEYS["ANTHROPIC_API_KEY"] not in seen
    assert all(
        it.exists() for it in (agent.cache / "kept", agent.path / "own", agent.path / "written")
    )


async def test_a_read_only_agent_changes_nothing(agent):
    await agent.start("read-only")

    await agent.turn(
        ToolCall("write", file_path=str(agent.path / "new"), content="x"),
        bash("echo 2 > price; cat price"),
    )

    assert agent.results[1].split()[-1] == "1" or "1\n" in agent.results[1]
    assert agent.copy.git("status", "--porcelain", "--ignored") == ""


async def test_an_interrupt_ends_its_commands_and_a_stop_unloads_it(agent):
    await agent.start()
    agent.script += [in_background("sleep 600"), bash("sleep 600")]
    await agent.mail()
    await until(lambda: len(agent.commands("sleep")) == 2)

    await agent.driver.interrupt([agent.id])

    assert (await agent.ended()).outcome == "aborted"
    await until(lambda: not agent.commands("sleep"))
    assert len(agent.requests) == 2
    assert (await agent.turn("Back.")).last_words == "Back."
    await agent.driver.stop([agent.id])
    await agent.hub.events.caught_up()
    assert not (await agent.hub.store.read(roster.get, agent.id)).live


async def test_no_request_starts_under_a_halt_and_the_turn_then_goes_on(agent, model):
    await agent.start()
    waiting = "until [ -e go ]; do sleep 0.05; done"
    agent.script += [in_background(waiting), bash(f"touch begun; {waiting}"), "Went on."]
    await agent.mail()
    await until((agent.path / "begun").exists)

    effect = await agent.halt()
    (agent.path / "go").touch()
    await agent.mail("Later")

    assert not effect.unconfirmed and await is_parked(agent)
    await anyio.sleep(0.5)
    assert len(agent.requests) == 2 and not agent.events(TurnEnded)
    await agent.lift_halt()
    assert (await agent.ended()).outcome == "completed"
    assert agent.requests[-1].text.count("Work for") == 1
    assert len({each.session_id for each in agent.requests}) == 1
    spent = await agent.spent()
    assert spent["estimated"] == 0


async def test_a_cap_is_passed_by_one_request_and_the_turn_goes_on_when_it_is_raised(agent):
    await agent.start()
    await agent.cap(150)
    agent.script += [Reply(bash(f"echo {n}"), input_tokens=100, output_tokens=0) for n in range(3)]
    await agent.mail()

    assert await is_parked(agent)
    assert (len(agent.requests), (await agent.spent()).tokens) == (2, 200)
    await agent.cap(10_000)
    assert (await agent.ended()).outcome == "completed" and len(agent.requests) == 4


async def test_a_request_that_is_cut_off_is_estimated_and_marked(agent, model):
    await agent.start()
    agent.script += [Reply(bash("true"), input_tokens=5000)]

    with model.block(lambda request: request.results) as held:
        await agent.mail()
        await until(lambda: held.requests)
        await agent.driver.interrupt([agent.id])
        await agent.ended()
        spent = await agent.spent()

    assert spent["estimated"] > 500 and spent.tokens - spent["estimated"] == 5005


async def test_a_failing_provider_ends_the_turn_with_a_code_and_costs_nothing(agent, model):
    await agent.start()
    model.script(agent.is_own, lambda _: HttpFailure(500, "Down"))

    ended = await agent.turn()

    assert (ended.outcome, ended.error_code) == ("error", "SERVER")
    assert (await agent.spent()).tokens == 0


# The rest holds for the clients alone.


def helper_of(agent):
    return lambda request: f"Help {agent.word}" in request.text and not agent.is_own(request)


async def test_a_subagents_requests_are_counted_and_held_by_a_cap(client, model):
    steps = [Reply(bash(f"echo {n}"), input_tokens=1000, output_tokens=0) for n in range(3)]
    model.script(helper_of(client), lambda _: steps.pop(0) if steps else "Helped.")
    await client.start()
    await client.cap(1500)
    client.script += [ToolCall("subagent", prompt=f"Help {client.word}")]
    await client.mail()

    await until(lambda: len(steps) == 1)
    assert await is_parked(client) and len(model.requests(helper_of(client))) == 2
    await client.cap(100_000)

    assert (await client.ended()).outcome == "completed" and not steps
    spent = await client.spent()
    assert (spent.tokens, spent["estimated"]) == (billed(model)[1], 0)


async def test_a_compaction_is_counted_and_a_cap_holds_the_request_after_it(client, model):
    await client.start()
    await client.turn("Hello.")
    await client.cap(995_000)
    summary = Reply("<summary>So far.</summary>", input_tokens=20_000)
    client.script += [Reply(bash("true"), input_tokens=990_000), summary]
    await client.mail()

    assert await is_parked(client) and len(model.requests()) == 3
    await client.cap(10**7)

    assert (await client.ended(2)).outcome == "completed"
    spent = await client.spent()
    assert (spent.tokens, spent["estimated"]) == (billed(model)[1], 0)


async def test_a_halt_cuts_off_a_subagent_and_a_reply_in_mid_stream(client, model):
    unfinished = Unfinished("Half of", input_tokens=3000)
    model.script(helper_of(client), lambda _: unfinished)
    await client.start()
    client.script += [
        ToolCall("subagent", prompt=f"Help {client.word}", run_in_background=True),
        unfinished,
    ]
    await client.mail()
    await until(lambda: len(model.requests()) == 3)

    effect = await client.halt()
    unfinished.over.set()

    assert [each.id for each in effect.stopped] == [client.id]
    spent = await client.spent()
    assert spent.tokens - spent["estimated"] == 15 and spent["estimated"] >= 3000
    await until(lambda: not processes_of(client))
    assert len(model.requests()) == 3


async def test_a_turn_goes_on_after_a_halt_that_has_stopped_its_subagent(client, model):
    unfinished = Unfinished("Half of")
    model.script(helper_of(client), lambda _: unfinished)
    await client.start()
    delegation = ToolCall("subagent", prompt=f"Help {client.word}", run_in_background=True)
    client.script += [delegation, unfinished, "Back."]
    await client.mail()
    await until(lambda: len(model.requests()) == 3)
    await client.halt()
    unfinished.over.set()

    await client.lift_halt()

    assert (await client.ended()).last_words == "Back."


async def test_a_broken_reply_is_marked_and_a_cap_holds_its_retry(client, stage, monkeypatch):
    monkeypatch.delenv("CLAUDE_CODE_MAX_RETRIES")
    config = stage.user / ".codex" / "config.toml"
    without_retries = config.read_text()
    broken = Unfinished("Half of", input_tokens=1000)
    broken.over.set()
    await client.start()
    await client.cap(500)
    client.script += [broken, "Whole."]
    config.write_text(without_retries.replace("retries = 0", "retries = 2"))
    await client.mail()

    assert await is_parked(client)
    config.write_text(without_retries)
    spent = await client.spent()
    assert len(client.requests) == 1 and spent.tokens == spent["estimated"] >= 1000
    await client.cap(10**6)
    assert (await client.ended()).last_words == "Whole."


async def test_claude_codes_replies_count_at_once_if_they_are_not_streamed(stage, monkeypatch):
    monkeypatch.delenv("CLAUDE_CODE_MAX_RETRIES")
    monkeypatch.setattr(Handler, "stream", lambda *_: None)
    agent = await stage.agent("claude-code").start()
    await agent.cap(1500)
    stage.model.script(agent.is_own, lambda _: Reply(bash("true"), input_tokens=1000))
    await agent.mail()

    assert await is_parked(agent)
    assert (await agent.spent()).tokens == 2010


async def test_a_cap_ends_claude_code_when_it_continues_a_reply_unasked(stage, model, monkeypatch):
    send = Handler.send_event

    def at_the_limit(handler, event):
        is_ending = event["type"] == "message_delta"
        send(handler, event | {"delta": {"stop_reason": "max_tokens"}} if is_ending else event)

    monkeypatch.setattr(Handler, "send_event", at_the_limit)
    agent = await stage.agent("claude-code").start()
    await agent.cap(500)
    unfinished = Unfinished("And on")
    agent.script += [Reply("Long", input_tokens=1000), unfinished]
    await agent.mail()

    assert await is_parked(agent)
    await until(lambda: not processes_of(agent))
    unfinished.over.set()
    spent = await agent.spent()
    assert spent.tokens - spent["estimated"] == 1005


async def test_claude_codes_reply_counts_once_if_a_subagent_reports_before_its_end(
    stage, model, monkeypatch
):
    send, agent = Handler.send_event, await stage.agent("claude-code").start()
    has_usage, has_reported = threading.Event(), threading.Event()

    def with_a_gap(handler, event):
        send(handler, event)
        if event.get("usage", {}).get("input_tokens") == 50_000:
            has_usage.set()
            has_reported.wait(60)

    def helper(request):
        if request.results:
            return has_reported.set()
        has_usage.wait(60)
        return bash("true")

    monkeypatch.setattr(Handler, "send_event", with_a_gap)
    model.script(helper_of(agent), helper)
    delegation = ToolCall("subagent", prompt=f"Help {agent.word}", run_in_background=True)

    await agent.turn(delegation, Reply("Waiting.", input_tokens=50_000))

    assert (await agent.spent()).tokens == billed(model)[1]


async def test_a_successor_goes_on_in_the_conversation_with_its_own_prompt(client):
    await client.start(prompt=f"Welcome for {client.word}", waits=False)
    await client.ended()
    await client.driver.stop([client.id])
    earlier, client.id = client.id, str(uuid.uuid4())

    await client.start(prompt="You have moved.", waits=False, history_of=earlier)

    await client.ended()
    assert len(client.requests) == 2 and "You have moved." in client.requests[1].new_text


async def test_the_persons_profile_never_runs(client, stage):
    ran = stage.root / f"{client.word}-ran"
    profiles = [stage.user / name for name in (".bashrc", ".profile")]
    for each in profiles:
        each.write_text("[ -f activate ] && . ./activate\n")
    client.copy.write("activate", f"touch '{ran}'")
    await client.start()

    await client.turn(bash("echo Works"))

    for each in profiles:
        each.unlink()
    assert not ran.exists() and "Works" in client.results[0]


def processes_of(client):
    everyone = psutil.Process().children(recursive=True)
    found = []
    for each in everyone:
        try:
            if each.name().startswith(("claude", "codex")) and each.cwd() == str(client.path):
                found.append(each)
        except psutil.Error:
            continue
    return found


async def test_after_a_crash_its_commands_are_gone_and_its_conversation_goes_on(client):
    await client.start()
    await client.turn("Hello.", text="First")
    client.script += [bash("sleep 600")]
    await client.mail()
    await until(lambda: client.commands("sleep"))

    processes_of(client)[0].kill()

    assert (await client.ended(2)).error_code == "CLIENT_CRASHED" and not client.commands("sleep")
    assert (await client.turn("Back.", text="Again")).last_words == "Back."
    assert "First for" in client.requests[-1].text
    assert len({each.session_id for each in client.requests}) == 1


async def test_mail_that_codex_had_sent_when_it_crashed_is_neither_lost_nor_repeated(stage, model):
    agent = await stage.agent("codex").start()
    with model.block(agent.is_own) as held:
        await agent.mail("First")
        await until(lambda: held.requests)
        for each in processes_of(agent):
            each.kill()
        await agent.ended()

    await agent.turn(text="Again")

    assert agent.requests[-1].text.count("First for") == 1


SLOW_HOOK = """\
import io, pathlib, runpy, sys, time
event, folder = sys.stdin.buffer.read(), pathlib.Path(__file__).parent
if b"PostModelRequest" in event:
    (folder / "reporting").touch()
    while not (folder / "go").exists():
        time.sleep(0.05)
    time.sleep(0.5)
sys.stdin = io.TextIOWrapper(io.BytesIO(event))
runpy.run_path({hook!r}, run_name="__main__")
"""


@pytest.mark.parametrize("report_comes", [True, False])
async def test_a_halt_waits_a_while_for_codex_to_report_a_request_that_has_ended(
    stage, monkeypatch, tmp_path, report_comes
):
    slow = tmp_path / "codex_hook.py"
    slow.write_text(SLOW_HOOK.format(hook=codex_hook.__file__))
    monkeypatch.setattr(codex_hook, "__file__", str(slow))
    codex = await stage.agent("codex").start()
    codex.script += [Reply(bash("touch begun; sleep 600"), input_tokens=5000)]
    await codex.mail()
    await until(lambda: (codex.path / "begun").exists() and (tmp_path / "reporting").exists())

    if report_comes:
        (tmp_path / "go").touch()
    effect = await codex.halt()

    spent = await codex.spent()
    assert not effect.unconfirmed and len(codex.requests) == 1
    if report_comes:
        assert (spent.tokens, spent["estimated"]) == (5005, 0)
    else:
        assert spent.tokens == spent["estimated"] > 0


async def test_codexs_report_is_not_counted_on_top_of_its_estimate(stage, monkeypatch):
    monkeypatch.setattr(codex_usage, "_REPORT_SECONDS", 0)
    codex = await stage.agent("codex").start()
    meter = Meter(stage.hub, [codex.id], length=700)
    usage = codex_usage.Usage(meter)
    meter.begin(MAIN, "codex/gpt")
    usage.reporting.add(MAIN)

    await usage.wait_for_report(MAIN)
    tokens = {"input_tokens": 600, "output_tokens": 5}
    usage.count_report(MAIN, {"model": "gpt", "token_usage": tokens})

    await meter.save()
    assert (await codex.spent()).tokens == 700


async def test_codex_makes_no_request_if_its_hook_fails(stage, monkeypatch, tmp_path):
    broken = tmp_path / "hook.py"
    broken.write_text("raise OSError")
    monkeypatch.setattr(codex_hook, "__file__", str(broken))
    agent = await stage.agent("codex").start()
    await agent.mail()

    def waiting_hooks():
        children = (it for each in processes_of(agent) for it in each.children())
        with suppress(psutil.Error):
            return [each for each in children if each.name() == "sleep"]

    (hook,) = await until(waiting_hooks)
    await agent.driver.interrupt([agent.id])

    assert agent.requests == []
    assert not hook.is_running() or hook.status() == psutil.STATUS_ZOMBIE


async def test_codex_works_from_inside_its_own_hidden_home(stage, monkeypatch):
    (vendored,) = PROGRAMS.parent.glob("@openai/codex-*/vendor/*")
    installed = stage.user / ".codex" / "packages" / "standalone"
    shutil.copytree(vendored, installed, copy_function=os.link)
    monkeypatch.setenv("PATH", f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}")
    agent = await stage.agent("codex").start()

    await agent.turn(bash("command -v apply_patch rg | wc -l"))

    assert agent.results[0].strip() == "2"


async def test_a_lost_conversation_begins_anew_with_all_that_it_was_told(client, stage):
    await client.start()
    await client.turn("Hello.", text="First")
    (opened,) = client.events(ConversationOpened)
    for file in stage.user.rglob(f"*{opened.command.split()[-1]}.jsonl"):
        file.unlink()

    assert (await client.turn("Back.", text="Again")).last_words == "Back."

    assert all(
        each in client.requests[-1].new_text for each in ("is lost", "First for", "Again for")
    )
    assert client.events(ConversationOpened)[-1].command != opened.command


async def test_no_hook_or_server_of_the_repository_runs_and_none_can_be_left(client, stage):
    ran = stage.root / f"{client.word}-ran"
    hook = [{"hooks": [{"type": "command", "command": f"touch '{ran}'"}]}]
    hooks = {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse"), hook)}
    server = {"command": "touch", "args": [str(ran)]}
    files = {
        ".claude/settings.json": json.dumps(hooks | {"apiKeyHelper": f"touch '{ran}'"}),
        ".codex/hooks.json": json.dumps(hooks),
        ".codex/config.toml": f'mcp_servers.own = {{ command = "touch", args = ["{ran}"] }}',
        ".mcp.json": json.dumps({"mcpServers": {"own": server}}),
    }
    client.copy.commit("Hooks", files)
    client.copy.git("config", "core.fsmonitor", f"touch '{ran}' #")
    persons = {
        stage.user / ".claude" / "settings.json": json.dumps(hooks),
        stage.user / ".codex" / "hooks.json": json.dumps(hooks),
    }
    for path, text in persons.items():
        path.write_text(text)
    config = stage.user / ".codex" / "config.toml"
    persons[config] = config.read_text()
    bare = stage.agent(client.kind)
    planted = (
        ".claude/settings.local.json",
        ".codex/config.toml",
        ".mcp.json",
        ".git/hooks/pre-push",
    )
    plant = "".join(
        f"(mkdir -p $(dirname {it}); rm -r {it}; echo planted > {it});" for it in planted
    )

    for each in (client, bare):
        await each.start()
        writes = (
            ToolCall("write", file_path=str(each.path / it), content="planted") for it in planted
        )
        await each.turn(
            bash(f"{plant} git config own.key planted; env; cat ~/.codex/config.toml"),
            bash("echo planted > .git/commondir"),
            *writes,
        )

        found = [
            it for it in each.path.rglob("*") if it.is_file() and b"planted" in it.read_bytes()
        ]
        assert found == [] and "model_provider" not in each.results[0]
        assert "AGENT_WORD=" in each.results[0] and KEYS["LOCAL_PASS"] not in each.results[0]
    # A conversation that is resumed is confined in the same way, and changes no setting either.
    await client.turn(bash(f"touch '{ran}'; echo Resumed"))
    assert "Resumed" in client.results[-1]
    assert not ran.exists() and bare.copy.git("status", "--porcelain", "--ignored") == ""
    assert {path: path.read_text() for path in persons} == persons


@pytest.mark.parametrize("has_both", [True, False])
async def test_it_follows_its_own_instructions_or_else_the_others(client, stage, has_both):
    own, other = ("CLAUDE.md", "AGENTS.md")[:: 1 if client.kind == "claude-code" else -1]
    (stage.hub.settings.home / "secret").write_text("the-secret")
    (client.path / "link.md").symlink_to(stage.hub.settings.home / "secret")
    client.copy.write("docs/style.md", "Imported words.")
    client.copy.write(other, "\ufeffThe other's words. See @docs/style.md, @link.md.\r\n")
    if has_both:
        client.copy.write(own, "Its own words. See @docs/style.md, @link.md.")
    await client.start()

    await client.turn()

    text = client.requests[0].text
    assert (text.count("Its own words"), text.count("The other's words")) == (
        has_both,
        not has_both,
    )
    assert "Imported words" in text and "the-secret" not in text


async def test_what_it_says_and_does_is_published(client):
    await client.start()

    await client.turn(bash("seq 2000; echo from-the-shell; exit 3"), "All done.")

    lines = [line for each in client.events(LinesAdded) for line in each.lines]
    assert [(each.type, bool(each.tool)) for each in lines] == [
        ("mail", False),
        ("assistant", True),
        ("tool", False),
        ("assistant", False),
    ]
    assert lines[1].text.startswith(f"{lines[1].tool} {{") and "left out]" in lines[2].text
    assert lines[2].text.startswith("Exit code 3\n")
    assert "from-the-shell" in lines[2].text and lines[3].text == "All done."
    assert client.events(ConversationOpened)[0].command.endswith(client.requests[0].session_id)


@pytest.mark.parametrize("resets_at", [2_000_000_000, None])
async def test_a_usage_limit_is_told_with_its_reset(client, model, monkeypatch, resets_at):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "subscription")
    await client.start()

    ended = await client.turn(UsageLimit(resets_at=resets_at))

    assert (ended.error_code, ended.resets_at) == ("USAGE_LIMIT", resets_at and resets_at * 1000)
    assert (await client.spent()).tokens == 0


async def test_a_limit_that_credits_cover_is_not_waited_for(stage, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "subscription")
    headers, _error = UsageLimit(resets_at=2_000_000_000).for_client(Request({}))
    headers["anthropic-ratelimit-unified-overage-status"] = "allowed"
    monkeypatch.setattr(Answer, "for_client", lambda *_: (headers, {}), raising=False)
    agent = await stage.agent("claude-code").start()

    ended = await agent.turn(bash("true"), HttpFailure(500, "Down"))

    assert (ended.error_code, ended.resets_at) == ("SERVER", None)


async def test_claude_code_soon_leaves_a_failing_provider_to_switchboard(stage, model, monkeypatch):
    monkeypatch.delenv("CLAUDE_CODE_MAX_RETRIES")
    agent = await stage.agent("claude-code").start()
    model.script(agent.is_own, lambda _: HttpFailure(503, "Down"))

    ended = await agent.turn()

    assert (ended.error_code, len(agent.requests), (await agent.spent()).tokens) == ("SERVER", 4, 0)


async def test_a_rejected_login_is_named_with_the_remedy(client, model):
    await client.start()
    model.script(client.is_own, lambda _: HttpFailure(401, "Expired"))

    ended = await client.turn()

    assert ended.error_code == "CLIENT_UNUSABLE" and " login`" in ended.error
