"""Runs real dsh against the scripted model, with nothing that would leave the machine."""

import os
import re
import subprocess
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

import psutil

from dsh_switchboard.core import agent_shell, launcher
from dsh_switchboard.harness.client import (
    Client,
    Dialog,
    DshError,
    Response,
    watch_dialogs,
)
from dsh_switchboard.harness.model import DEFAULT_ROUTE, KEY_VARIABLE, ScriptedModel
from dsh_switchboard.harness.session import Session
from dsh_switchboard.harness.waiting import DEADLINE_SECONDS, eventually

__all__ = ["Dsh", "DshError", "Session", "eventually", "offline_environment", "offline_rows"]

_OUTBOUND_ROWS = (
    "session-telemetry-otel",
    "llm-deepseek",
    "llm-deepseek-account",
    "web-search-deepseek",
    "web-deepseek-api",
)


def offline_rows(model: ScriptedModel) -> list[launcher.Row]:
    """Turn off what calls out, and offer the scripted model instead."""
    # Without generated titles, every request that the model sees belongs to a step.
    disabled = (*_OUTBOUND_ROWS, "session-title-llm")
    return [*({"id": row, "disabled": True} for row in disabled), model.provider_row()]


def offline_environment(dsh_home: Path) -> dict[str, str]:
    """This process's environment, less whatever points at the user's own store or host."""
    inherited = agent_shell.without_variables(os.environ)
    return {
        **{name: value for name, value in inherited.items() if not name.startswith("DSH_")},
        "DSH_HOME": str(dsh_home),
        "DSH_TELEMETRY_MODE": "DISABLED",
        KEY_VARIABLE: "scripted",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def default_to_scripted_model(dsh_home: Path, profile: str = "web") -> None:
    row = {"id": "agent-default-model", "config": DEFAULT_ROUTE}
    launcher.seed_settings(dsh_home, profile, [row])


class Dsh:
    """One `dsh web` process with Switchboard. As a context manager it starts and stops itself."""

    url: str
    client: Client
    _process: subprocess.Popen[str]

    def __init__(
        self,
        model: ScriptedModel,
        home: Path,
        dsh_home: Path | None = None,
        patch: Sequence[launcher.Row] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.model = model
        self.home = home
        self.dsh_home = dsh_home or home / "dsh"
        self.patch = list(patch)
        self.env = dict(env or {})
        self._lines: list[str] = []
        self._readers: list[threading.Thread] = []
        self._dialogs: dict[str, Dialog] = {}

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def environment(self) -> dict[str, str]:
        """The host's environment. A `switchboard` command run in it uses the same store."""
        home = {"DSH_SWITCHBOARD_HOME": str(self.home)}
        return offline_environment(self.dsh_home) | home | self.env

    def rows(self) -> list[launcher.Row]:
        """Return the patch rows that this host adds to those of `switchboard web`."""
        return offline_rows(self.model) + self.patch

    def command(self, patch: Path) -> list[str]:
        return launcher.web_command(self.home, self.dsh_home, [patch], ["--no-open", "--port", "0"])

    def start(self) -> Self:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        default_to_scripted_model(self.dsh_home)
        patch = launcher.write_overlay(self.home, self.rows())
        earlier = len(self._lines)
        self._process = subprocess.Popen(
            self.command(patch),
            cwd=self.dsh_home,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        reader = threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True)
        reader.start()
        self._readers.append(reader)

        def announced_url() -> str | None:
            if not self.running:
                raise DshError("exited", f"dsh stopped while starting:\n{self.output}")
            line = re.search(r"dsh web: (http\S+)", "".join(self._lines[earlier:]))
            return line[1] if line else None

        try:
            self.url = eventually(announced_url, 2 * DEADLINE_SECONDS)
            self.client = Client(self.url)
            self._dialogs = watch_dialogs(self.client)
        except BaseException:
            self.kill()
            raise
        return self

    def _read(self, output: IO[str]) -> None:
        with output:
            for line in output:
                self._lines.append(line)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return bool(self._readers) and self._process.poll() is None

    @property
    def output(self) -> str:
        """All that the host and its sidecar printed, over every start."""
        return "".join(self._lines)

    def sidecar_pid(self) -> int:
        """The sidecar's process id, once there is one."""

        def search() -> int | None:
            for child in psutil.Process(self.pid).children():
                with suppress(psutil.Error):
                    if pid := self._sidecar_behind(child):
                        return pid
            return None

        return eventually(search)

    def _sidecar_behind(self, child: psutil.Process) -> int | None:
        """Return the sidecar's process id, if this child of dsh is the one that runs it."""
        return child.pid if "dsh_switchboard.entrypoints.sidecar" in child.cmdline() else None

    def kill(self) -> None:
        """End the host with no chance to clean up (SIGKILL)."""
        self._process.kill()
        self._process.wait()

    def terminate(self) -> None:
        """Ask the host to exit (SIGTERM), and wait until it has."""
        self._process.terminate()
        self._process.wait(DEADLINE_SECONDS)

    def restart(self) -> Self:
        """Start again, after a graceful exit if the host still runs."""
        if self.running:
            self.terminate()
        return self.start()

    def close(self) -> None:
        """Stop the host, and wait for its sidecars, which hold its output open."""
        if self.running:
            with suppress(subprocess.TimeoutExpired):
                self.terminate()
            self.kill()
        for reader in self._readers:
            reader.join(10)

    def request(
        self,
        method: str,
        path: str,
        body: str | bytes | dict[str, Any] | None = None,
        headers: Mapping[str, str | None] | None = None,
    ) -> Response:
        return self.client.request(method, path, body, headers)

    def api(self, method: str, args: dict[str, Any]) -> Any:
        return self.client.api(method, args)

    def workspace(self, path: Path) -> str:
        """Add a directory, made if need be, to dsh's workspaces. Returns the workspace's id."""
        path.mkdir(parents=True, exist_ok=True)
        created = self.api("workspace/create", {"request": {"path": str(path)}})
        return str(created["workspace"]["workspaceId"])

    def session(
        self, cwd: Path | None = None, title: str | None = None, preset: str | None = None
    ) -> Session:
        """A new live session in the workspace `cwd`, by default a fresh one beside the home."""
        cwd = cwd or self.home.parent / f"workspace-{uuid.uuid4().hex[:8]}"
        request = {"workspaceId": self.workspace(cwd)} | ({"agentPreset": preset} if preset else {})
        session = self.open(self.api("session/create", {"request": request})["sessionId"])
        if title:
            session.rename(title)
        return session

    def open(self, session_id: str, parent_id: str | None = None) -> Session:
        """A handle on an existing session. dsh reaches a subagent only by way of its parent."""
        return Session(self, session_id, parent_id)

    def dialogs(self, session_id: str | None = None) -> list[Dialog]:
        """The approvals and questions that await the person's answer now."""
        shown = list(self._dialogs.values())
        return [each for each in shown if each.open and session_id in (None, each.session_id)]

    def approval(self, session_id: str | None = None) -> Dialog:
        """Wait for an approval, to `allow()` or `reject()`."""
        return self._dialog("approval/request", session_id)

    def question(self, session_id: str | None = None) -> Dialog:
        """Wait for a question, to `choose(label)`."""
        return self._dialog("user-questions/request", session_id)

    def _dialog(self, event: str, session_id: str | None) -> Dialog:
        return eventually(lambda: [d for d in self.dialogs(session_id) if d.event == event])[0]
