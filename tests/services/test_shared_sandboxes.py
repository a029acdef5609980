"""Commands that share a shell. The sandbox around it is tested in real dsh."""

import os
from types import SimpleNamespace

import anyio
import psutil
import pytest

from dsh_switchboard.host.agents import Enclosure
from dsh_switchboard.host.commands import Command
from dsh_switchboard.services.workspaces.shared_sandboxes import SharedSandboxes
from tests.support.fake.commands import FakeCommands


@pytest.fixture
async def run(tmp_path):
    async def enclose(command, read_only):
        run.started += 1
        environment = {**os.environ, "SOME_TOKEN": "secret"}
        return Enclosure(argv=run.wrapper or command.argv, access={}, environment=environment)

    host = SimpleNamespace(commands=FakeCommands(None), agents=SimpleNamespace(enclose=enclose))
    sandboxes = SharedSandboxes(host)

    async def run(script, *arguments, **more):
        values = {"seconds": 30, "kept_bytes": 1000, "may_share_sandbox": True, "root": str(root)}
        argv = ["bash", "-c", script, "bash", *arguments]
        return await sandboxes.run(Command(argv=argv, cwd=str(root), **values | more))

    (root := tmp_path / "it's a 副本").mkdir()
    run.started, run.wrapper, run.root, run.host = 0, None, root, host
    yield run
    await sandboxes.aclose()


async def has_ended(pid):
    with anyio.fail_after(10):
        while psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            await anyio.sleep(0.01)
    return True


@pytest.mark.parametrize(
    "text", ["", "a'b\"c $(touch x) `y`\n\\n %s 价格\r\n", "-n", "a\0b", "x" * 50_000]
)
async def test_arguments_and_input_stay_text(run, text):
    argument = text.replace("\0", "")

    outcome = await run('cat; printf %s "$1" >&2; exit 7', argument, input=text, kept_bytes=10**5)

    assert (outcome.stdout, outcome.stderr, outcome.exit_code) == (text, argument, 7)
    assert list(run.root.iterdir()) == []


async def test_only_the_end_of_a_long_output_is_kept_and_no_secret_is_passed_on(run):
    outcome = await run('seq 100000; seq 100000 >&2; cat; printf "end$SOME_TOKEN"')

    assert outcome.cut and len(outcome.stdout) == 1000 and outcome.stdout.endswith("100000\nend")
    assert not (await run("printf %1000s")).cut


async def test_a_sandbox_is_shared_only_under_the_same_limits(run, monkeypatch):
    for name in ("_IDLE_SECONDS", "_LIFE_SECONDS"):
        monkeypatch.setattr(f"{SharedSandboxes.__module__}.{name}", 600)
    await run("false")
    await run("true")
    assert run.started == 1

    await run("true", hidden=["/srv"])
    await run("true", env={"A": "1"})
    run.root.rename(run.root.with_name("old"))
    run.root.mkdir()
    await run("true")
    assert run.started == 4


async def test_what_git_leaves_running_ends_before_a_check_or_by_itself(run):
    script = "sleep 100 >/dev/null 2>&1 & echo $!"
    assert await has_ended(int((await run(script)).stdout))

    pid = int((await run(script)).stdout)
    await run("true", may_share_sandbox=False)
    assert await has_ended(pid)


async def test_a_command_that_takes_too_long_is_killed_and_the_next_one_runs(run):
    outcome = await run("echo $$ > pid; sleep 100", seconds=1)

    assert (outcome.exit_code, outcome.timed_out) == (None, True)
    assert await has_ended(int((run.root / "pid").read_text()))
    assert (await run("echo next")).stdout == "next\n"


async def test_the_host_runs_the_first_command_where_a_cancelled_one_may_still_write(run):
    with anyio.move_on_after(0.1):
        await run("sleep 100", may_share_sandbox=False)

    await run("true")
    await run("true")

    assert (len(run.host.commands.ran), run.started) == (2, 1)


@pytest.mark.parametrize("wrapper", [["false"], ["/no/such/sandbox"]])
async def test_the_host_runs_a_command_whose_shell_does_not_start(run, wrapper):
    run.wrapper = wrapper

    assert (await run("echo ran")).stdout == "ran\n"
    assert len(run.host.commands.ran) == 1
