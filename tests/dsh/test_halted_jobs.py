"""A halt suspends background jobs in real dsh, judged by the state of their processes."""

import os
import signal
import sys
import uuid
from contextlib import suppress

import psutil
import pytest

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.support.cli import Cli
from tests.support.dsh import is_alive

pytestmark = pytest.mark.usefixtures("bubblewrap")


class Sleeper:
    """A command that does nothing for a long time, and can be found by its argument."""

    def __init__(self):
        self.seconds = f"600.{uuid.uuid4().int % 10**9}"

    def __str__(self):
        return f"sleep {self.seconds}"

    @property
    def processes(self):
        everyone = psutil.process_iter(["cmdline"])
        return [each for each in everyone if each.info["cmdline"] == ["sleep", self.seconds]]

    @property
    def state(self):
        with suppress(psutil.NoSuchProcess):
            for process in self.processes:
                return "stopped" if process.status() == psutil.STATUS_STOPPED else "running"
        return "gone"


@pytest.fixture
def sleepers():
    made = []

    def make(count):
        made.extend(Sleeper() for _ in range(count))
        return made[-count:]

    yield make
    for process in (process for each in made for process in each.processes):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def are(state, *sleepers):
    return all(each.state == state for each in sleepers)


def bash(session, command, **more):
    return session.call("bash", command=str(command), description="Run", **more)


def test_a_halt_suspends_all_that_was_started_and_the_last_resume_continues_it(
    spare_dsh, model, sleepers
):
    dsh = spare_dsh
    cli, boxed, free, outside = Cli(dsh.environment()), *(dsh.session() for _ in range(3))
    shell = dsh.session(preset="minimal")
    free.set_permission("danger-full-access")
    held = plain, own_session, root, bare, daemon, left, in_terminal, of_child = sleepers(8)
    late, asked_for, other = sleepers(3)
    bash(boxed, f"(setsid {own_session} &); {plain}", run_in_background=True)
    bash(
        free,
        f"(setsid {daemon} &); (env -i {bare} &); exec env -i {root}",
        run_in_background=True,
    )
    bash(free, f"nohup {left} >/dev/null 2>&1 &")
    bash(outside, other, run_in_background=True)
    shell.call("bash", command=f"{in_terminal} &")
    order = ToolCall("bash", command=str(of_child), description="Run", run_in_background=True)
    model.script(lambda request: "Start a job" in "".join(request.inputs), lambda _: order)
    with model.block(lambda request: order.id in str(request.new_messages)) as child:
        boxed.call("spawn_model_subagent", prompt="Start a job")
        child.wait()
        eventually(lambda: are("running", *held, other))

        said = cli.ok("pause", boxed.id, "--halt")

        assert "2 background jobs are suspended." in said
        assert are("stopped", plain, own_session, of_child) and are("running", daemon, other)
        assert "6 background jobs are suspended." in cli.ok("pause", "all", "--halt")
        assert are("stopped", *held, other)

        # The person's prompt can use a suspended terminal, and can start a job.
        assert "42" in shell.call("bash", command="echo $((6 * 7))")["text"]
        bash(outside, asked_for, run_in_background=True)
        eventually(lambda: are("stopped", in_terminal) and are("running", asked_for))

        os.kill(dsh.sidecar_pid(), signal.SIGKILL)
        cli.ok("resume", "all")
        eventually(lambda: are("running", bare, daemon, left, in_terminal, other))
        assert are("stopped", plain, own_session, of_child)
        cli.ok("resume", boxed.id)
        eventually(lambda: are("running", *held))
    assert "Stopped" not in shell.call("bash", command="jobs")["text"]

    # A command that is still in the foreground is suspended once dsh moves it to the background.
    moved = outside.start_call("bash", command=str(late), description="Run", timeoutMs=1500)
    eventually(lambda: are("running", late))
    outside.command(f"/pause {outside.id} --halt")
    moved.result(60)
    eventually(lambda: are("stopped", late, asked_for))


def test_a_suspended_job_can_be_killed_and_does_not_outlast_dsh(new_dsh, sleepers):
    dsh = new_dsh()
    cli, session = Cli(dsh.environment()), dsh.session()
    session.set_permission("danger-full-access")
    killed, job, escaped, left, second = sleepers(5)
    started = bash(session, f"trap 'touch tidied' TERM; {killed} & wait", run_in_background=True)
    bash(session, f"(setsid {escaped} &); {job}", run_in_background=True)
    bash(session, f"setsid {left} >/dev/null 2>&1 &")
    reader = (
        f"import os, time; f = open('{dsh.home}/switchboard.db'); os.mkdir('open'); time.sleep(600)"
    )
    bash(session, f'{sys.executable} -c "{reader}"', run_in_background=True)
    eventually(
        lambda: are("running", killed, job, escaped, left) and (session.cwd / "open").exists()
    )

    said = cli.ok("pause", "all", "--halt")

    assert "3 background jobs are suspended." in said
    assert f"could not be suspended, and runs on: {sys.executable} -c" in said
    session.call("job_kill", job_id=started["text"].split()[-1])
    eventually(lambda: are("gone", killed) and (session.cwd / "tidied").exists())

    dsh.kill()
    eventually(lambda: are("gone", job, escaped))
    dsh.start()
    bash(session, second, run_in_background=True)
    eventually(lambda: are("running", second))
    cli.ok("pause", "all", "--halt")
    assert are("stopped", left, second)

    # With the sidecar gone too, it is left to the resume.
    sidecar = dsh.sidecar_pid()
    os.kill(sidecar, signal.SIGSTOP)
    dsh.kill()
    os.kill(sidecar, signal.SIGKILL)
    eventually(lambda: not is_alive(sidecar))
    cli.ok("resume", "all")
    eventually(lambda: are("running", left) and are("gone", second))
    assert not list(dsh.home.glob("suspended/*"))
