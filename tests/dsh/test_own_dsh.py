"""A run's own dsh, started by a process that stands in for `switchboard run`."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing

import psutil
import pytest

from dsh_switchboard.admin import install
from dsh_switchboard.admin.runs import own_dsh
from dsh_switchboard.core import launcher, leftovers
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.harness.driver import Dsh, eventually, offline_patch, offline_rows
from dsh_switchboard.harness.model import DEFAULT_ROUTE, KEY_VARIABLE, Reply
from tests.support.cli import Cli
from tests.support.dsh import freeze_sidecar, is_alive

pytestmark = pytest.mark.usefixtures("bubblewrap")

# It has a process group of its own, as a command in a terminal does. It leaves at a SIGTERM, and
# only notes a Ctrl-C, as a run does that first stops its agents.
RUN = """
import os, signal, sys, anyio
from pathlib import Path
from dsh_switchboard.admin.runs.own_dsh import running
from dsh_switchboard.core.settings import load_settings

async def main():
    settings = load_settings()
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with running(settings, settings.home / "runs" / "a", [Path(sys.argv[1])]) as dsh:
            print("dsh web:", (await dsh.board_url()).replace("#", " #"), dsh.pid, flush=True)
            while await anext(signals) == signal.SIGINT:
                print("Interrupted", flush=True)

os.setsid()
anyio.run(main)
"""


class Run(Dsh):
    """`dsh_home` is the person's. The harness's own rows come as a `--patch` file."""

    def command(self, patch):
        return [sys.executable, "-c", RUN, patch]

    @property
    def folder(self):
        return self.home / "runs" / "a"

    def sidecar_pid(self):
        dsh = psutil.Process(int(self.output.split("#switchboard ")[-1].split()[0]))
        return next(filter(None, map(self._sidecar_behind, dsh.children())))

    def family(self):
        return [each.pid for each in psutil.Process(self.pid).children(recursive=True)]


class ConfiguredInDsh(Run):
    """A run whose provider and key are only in the person's dsh."""

    def rows(self):
        return offline_rows(self.model)[:-1]

    def environment(self):
        return {name: it for name, it in super().environment().items() if name != KEY_VARIABLE}


@pytest.fixture
def new_run(model, scratch, empty_store):
    home = scratch / "home"
    home.mkdir()
    (home / empty_store.name).write_bytes(empty_store.read_bytes())
    with ExitStack() as runs:
        yield lambda kind=Run, **options: runs.enter_context(
            closing(kind(model, home, scratch / "persons-dsh", **options))
        )


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def start_commands(run):
    """Leave a sandboxed command running, and an unsandboxed one that has lost its parent."""
    marker = f"600.{uuid.uuid4().int % 10**9}"
    confined, free = run.session(), run.session()
    confined.call("bash", command=f"sleep {marker}", description="Wait", run_in_background=True)
    free.set_permission("danger-full-access")
    free.call("bash", command=f"setsid -f sleep {marker} >/dev/null 2>&1", description="Wait")

    def sleepers():
        found = psutil.process_iter(["cmdline"])
        return [each.pid for each in found if each.info["cmdline"] == ["sleep", marker]]

    return eventually(lambda: len(sleepers()) == 2 and sleepers())


def spend_unsaved(run, model):
    """Make a request of 1,000 tokens that the sidecar never hears of, and return the sidecar."""
    session = run.session()
    session.prompt("Hello")
    model.script(session.id, lambda request: Reply(input_tokens=1000, output_tokens=0))
    sidecar = freeze_sidecar(run)
    session.prompt("Spend")
    return sidecar


def assert_all_is_billed(run, model):
    served = sum(reply.input_tokens + reply.output_tokens for _, reply in model.ledger)
    # `switchboard cost` would count any journal that is left, so there must be none.
    assert list((run.home / "charges").iterdir()) == []
    rows = Cli(run.environment()).json("cost")
    assert sum(each["inputTokens"] + each["outputTokens"] for each in rows) == served > 1000


def test_it_uses_the_persons_settings_and_neither_changes_nor_shows_them(
    new_run, model, scratch, page
):
    project_bin = scratch / "work" / "node_modules" / ".bin"
    project_bin.mkdir(parents=True)
    path = f"{project_bin}{os.pathsep}{os.environ['PATH']}"
    run = new_run(ConfiguredInDsh, env={"PATH": path})
    persons = run.dsh_home
    provider = model.provider_row()
    provider["config"]["providers"]["other"]["apiKeyEnv"] = "CORP_LOGIN"
    elsewhere = {"id": "session-persistence-jsonl", "config": {"root": str(persons / "sessions")}}
    default = {"id": "agent-default-model", "config": DEFAULT_ROUTE | {"model": "qwen-flash"}}
    install.install(run.home, persons, "web")
    write_json(persons / "profiles/web/cordis.patch.yml", [provider, elsewhere])
    write_json(persons / "cordis.patch.yml", [default, launcher.shim_row(run.home)])
    write_json(persons / ".credentials.yaml", {"version": 1, "refs": {KEY_VARIABLE: "sk-saved"}})
    (persons / ".credentials.yaml").chmod(0o600)
    (persons / ".env").write_text("CORP_LOGIN=sk-dotenv\n")
    (persons / "AGENTS.md").write_text("Always count in cents.")
    before = contents(persons)

    run.start()
    session = run.session(scratch / "work")
    shell = session.call("bash", command=f"env; cat {persons}/.[ce]*", description="Look")["text"]
    read = session.call("read", file_path=str(persons / ".env"))["text"]
    session.select_model("deepseek-pro", "other")
    assert "reason" in session.call("task_report")  # Only the sidecar gives a reason.

    first, *_, last = model.requests()
    assert (first.provider, first.model, last.provider) == ("scripted", "qwen-flash", "other")
    assert "Always count in cents." in first.text
    assert {each.session_id for each in model.requests()} == {session.id}
    assert f"PATH={path}" in shell
    assert "sk-saved" not in shell
    assert "sk-dotenv" not in shell + read
    assert "node-cache" not in shell
    sidecar = psutil.Process(run.sidecar_pid())
    assert len(list(filter(run._sidecar_behind, sidecar.parent().children()))) == 1
    variables = sidecar.environ()
    assert str(project_bin) not in variables["PATH"]
    assert variables["DSH_SESSIONS_PATH"] == path

    page.goto(f"{run.url}#switchboard")
    board = page.frame_locator("iframe[title=Switchboard]")
    board.get_by_role("link", name="Sessions", exact=True).click()
    board.get_by_role("link", name="Open chat Call bash").click()
    page.get_by_text("Call task_report.").wait_for()

    run.close()
    assert contents(persons) == before
    kept = b"".join(filter(None, contents(run.folder).values()))
    secrets = ("sk-saved", "sk-dotenv", run.url.partition("token=")[2])
    assert [each for each in secrets if each.encode() in kept] == []
    assert (run.folder / own_dsh.LOG_NAME).read_text() == "dsh is ready.\n"


def test_ctrl_c_is_left_to_the_run_and_leaving_ends_all_and_bills_all(new_run, model):
    run = new_run().start()
    commands, sidecar = start_commands(run), run.sidecar_pid()

    os.killpg(run.pid, signal.SIGINT)
    eventually(lambda: "Interrupted" in run.output)
    assert "reason" in run.session().call("task_report")
    assert run.sidecar_pid() == sidecar

    spend_unsaved(run, model)
    family = run.family()
    # The sidecar dies unaware of the last request, once dsh has gone.
    dsh = psutil.Process(sidecar).parent()
    os.kill(run.pid, signal.SIGTERM)
    eventually(lambda: not is_alive(dsh.pid))
    os.kill(sidecar, signal.SIGKILL)
    eventually(lambda: not run.running)

    assert list(filter(is_alive, [*family, *commands])) == []
    assert run.output.splitlines()[1:] == ["Interrupted"]
    assert_all_is_billed(run, model)


def test_a_kill_leaves_no_process_and_the_next_start_bills_what_was_unsaved(new_run, model):
    run = new_run().start()
    commands = start_commands(run)
    spend_unsaved(run, model)
    family = run.family()

    os.killpg(run.pid, signal.SIGKILL)

    eventually(lambda: not any(map(is_alive, [*family, *commands])))
    run.kill()
    run.start()
    eventually(lambda: not any((run.home / "charges").iterdir()))
    assert_all_is_billed(run, model)

    everyone = [*start_commands(run), *run.family()]
    run.kill()
    eventually(lambda: not any(map(is_alive, everyone)))


async def test_a_start_ends_what_an_earlier_one_left_and_a_failed_one_says_why(
    model, scratch, monkeypatch
):
    monkeypatch.setenv("DSH_TELEMETRY_MODE", "DISABLED")
    settings, folder = Settings(home=scratch), scratch / "runs" / "a"
    patches = [offline_patch(model, scratch / "offline.json")]
    async with own_dsh.running(settings, folder, patches) as dsh:
        mark = psutil.Process(dsh.pid).environ()[leftovers.MARK_VARIABLE]
    assert not is_alive(dsh.pid)
    (scratch / "config.toml").write_text("broken")

    def wait_with(mark):
        env = {leftovers.MARK_VARIABLE: mark}
        return subprocess.Popen(["/bin/cat"], env=env, stdin=subprocess.PIPE)

    with wait_with(mark) as left, wait_with("another-run") as unrelated:
        async with own_dsh.running(settings, folder, patches, [{"id": "x", "a": "sk-1"}]) as dsh:
            assert (left.poll(), unrelated.poll()) == (-signal.SIGKILL, None)
            with pytest.raises(Refusal, match=r"config\.toml cannot be read"):
                await dsh.board_url()
            assert "config.toml" in await dsh.exited()
    assert "sk-1" not in json.dumps(list(map(str, contents(scratch).values())))
