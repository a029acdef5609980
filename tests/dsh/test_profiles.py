"""dsh's reduced profiles, and an older dsh, with the bundle installed."""

import json
import subprocess
from pathlib import Path

import pytest

from dsh_switchboard.admin import install
from dsh_switchboard.core import launcher
from dsh_switchboard.harness import driver
from dsh_switchboard.harness.model import DEFAULT_ROUTE, ToolCall
from tests.support.cli import Cli

OLDER = Path(__file__).parents[2].glob(".venv/older-dsh/*/runtime/*-runtime-*")


class Reduced:
    def __init__(self, model, home, dsh_home, profile, executable=None):
        self.environment = driver.offline_environment(dsh_home) | {
            "DSH_SWITCHBOARD_HOME": str(home)
        }
        rows = [*driver.offline_rows(model), {"id": "agent-default-model", "config": DEFAULT_ROUTE}]
        self.command = [executable or launcher.dsh_executable(), f"--profile={profile}"]
        self.options = {"env": self.environment, "cwd": dsh_home.parent, "encoding": "utf-8"}
        subprocess.run(
            [*self.command, "--dump-default-config"], capture_output=True, **self.options
        )
        self.command += ["--patch", launcher.write_overlay(home, rows)]
        install.install(home, dsh_home, profile)


def exchange(model, partner):
    """Scripts a session that mails `partner`, which answers, and waits for that answer."""

    def asker(request):
        if "Ask" in request.inputs:
            return ToolCall("session_send", targetSessionId=partner.id, text="Ping")
        if "Pong" in request.text:
            return "It said Pong."
        return ToolCall("mailbox_check", waitSeconds=10)

    def answerer(request):
        if pings := [text for text in request.inputs if "\nPing\n" in text]:
            sender = pings[0].rpartition(" ")[2].removesuffix(".")
            return ToolCall("session_send", targetSessionId=sender, text="Pong")
        return None

    model.script(lambda request: "\nAsk\n" in f"{request.text}\n", asker)
    model.script(partner.id, answerer)


def test_mail_works_in_the_headless_profile(dsh, model, scratch):
    exchange(model, dsh.session())
    host = Reduced(model, dsh.home, scratch / "dsh", "headless")

    done = subprocess.run([*host.command, "Ask"], capture_output=True, **host.options)

    assert "It said Pong." in done.stdout, done.stderr


def test_mail_works_in_the_sdk_profile(dsh, model, scratch):
    exchange(model, dsh.session())
    host = Reduced(model, dsh.home, scratch / "dsh", "sdk")
    prompt = {"sessionId": "sdk-session", "contentBlocks": [{"type": "text", "text": "Ask"}]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    with subprocess.Popen(host.command, **pipes, **host.options) as process:

        def ask(method, params, until):
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            return any(until in line for line in process.stdout)

        try:
            assert ask("initialize", {"cwd": str(scratch), **DEFAULT_ROUTE}, '"result"')
            assert ask("session/prompt", prompt, "It said Pong.")
        finally:
            process.terminate()


def test_an_older_host_still_answers_and_doctor_explains(model, scratch):
    executable = min(OLDER, default=None)
    if executable is None:
        pytest.skip("`make test` installs the older dsh")
    executable.chmod(0o755)
    host = Reduced(model, scratch / "home", scratch / "dsh", "headless", executable)
    calls = [
        ToolCall("session_list"),
        ToolCall("switch_mode", presetId="minimal"),
        ToolCall("spawn_model_subagent", prompt="Go"),
        ToolCall("create_domain_session", domain="a:docs", task="Go"),
    ]
    model.script(lambda request: True, lambda request: "Answered." if request.results else calls)

    done = subprocess.run([*host.command, "Hello"], capture_output=True, **host.options)

    assert "Answered." in done.stdout, done.stderr
    results = model.wait_for(lambda request: request.results).results
    assert [result.get("reason") for result in results] == [None, *["api-unavailable"] * 3]
    report = Cli(host.environment).run("doctor").stdout
    assert "is not the tested version" in report
    assert "answer api-unavailable: wakes" in report


def test_doctor_finds_nothing_lacking_in_the_bundled_host(new_dsh):
    dsh = new_dsh(as_shipped=True)
    dsh.session().call("session_list")

    findings = Cli(dsh.environment()).run("doctor", "--json").stdout

    assert [each["level"] for each in json.loads(findings) if each["id"] == "host"] == ["ok"]
