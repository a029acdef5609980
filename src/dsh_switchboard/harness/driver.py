"""Starts, stops and controls a real dsh that has Switchboard loaded and uses the scripted model.

dsh's telemetry and DeepSeek services are turned off, so that nothing leaves the machine.
"""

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
from dsh_switchboard.core.files import write_json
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

__all__ = [
    "Dsh",
    "DshError",
    "Session",
    "eventually",
    "offline_environment",
    "offline_patch",
    "offline_rows",
]

# A row is one plugin's entry in dsh's configuration. These plugins use the network.
_OUTBOUND_ROWS = (
    "session-telemetry-otel",
    "llm-deepseek",
    "llm-deepseek-account",
    "web-search-deepseek",
    "web-deepseek-api",
)
_DEFAULT_MODEL_ROW: launcher.Row = {"id": "agent-default-model", "config": DEFAULT_ROUTE}


def offline_rows(model: ScriptedModel) -> list[launcher.Row]:
    """Return the patch rows that turn off dsh's network services and add the scripted model."""
    # Generating titles is turned off too, so that scripts see only the requests of sessions' turns.
    disabled = (*_OUTBOUND_ROWS, "session-title-llm")
    rows: list[launcher.Row] = [{"id": id_, "disabled": True} for id_ in disabled]
    return [*rows, model.provider_row()]


def offline_patch(model: ScriptedModel, path: Path) -> Path:
    """Write the `--patch` file with which `switchboard run` uses the scripted model by default.

    The command also needs `offline_environment`, which has the model's key.
    """
    write_json(path, [*offline_rows(model), _DEFAULT_MODEL_ROW])
    return path


def offline_environment(dsh_home: Path) -> dict[str, str]:
    """Return the environment for a dsh in `dsh_home` that uses the scripted model.

    It is this process's environment without the variables that point at the user's own store or
    dsh, and without those that mark a coding agent's shell.
    """
    inherited = agent_shell.without_variables(os.environ)
    return {
        **{name: value for name, value in inherited.items() if not name.startswith("DSH_")},
        "DSH_HOME": str(dsh_home),
        "DSH_TELEMETRY_MODE": "DISABLED",
        KEY_VARIABLE: "scripted",
        # A run would ask the system's bus to keep the machine awake. Nothing listens at this path.
        "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={os.devnull}",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def default_to_scripted_model(dsh_home: Path, profile: str = "web") -> None:
    """Make the scripted model the default of a dsh profile that has no settings file yet."""
    launcher.seed_settings(dsh_home, profile, [_DEFAULT_MODEL_ROW])


class Dsh:
    """One `dsh web` process with Switchboard, which can be killed and started again.

    `home` is Switchboard's home directory, and `dsh_home` is dsh's. `patch` holds extra rows for
    dsh's configuration, and `env` extra environment variables. A `with` block starts the process
    and closes it.
    """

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
        """Return dsh's environment. A `switchboard` command run in it uses the same store."""
        home = {"DSH_SWITCHBOARD_HOME": str(self.home)}
        return offline_environment(self.dsh_home) | home | self.env

    def rows(self) -> list[launcher.Row]:
        """Return the patch rows that this host adds to those of `switchboard web`."""
        return offline_rows(self.model) + self.patch

    def command(self, patch: Path) -> list[str]:
        """Return the command line that starts dsh with this patch file, on any free port."""
        return launcher.web_command(self.home, self.dsh_home, [patch], ["--no-open", "--port", "0"])

    def start(self) -> Self:
        """Start dsh, wait until it prints its URL, and sign in."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        default_to_scripted_model(self.dsh_home)
        patch = launcher.write_overlay(self.home, self.rows())
        earlier_lines = len(self._lines)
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
            # dsh prints "dsh web: http://127.0.0.1:PORT/?token=..." once it is ready.
            line = re.search(r"dsh web: (http\S+)", "".join(self._lines[earlier_lines:]))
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
        """Everything that dsh and its sidecar have printed, including before any restart."""
        return "".join(self._lines)

    def sidecar_pid(self) -> int:
        """Wait until a sidecar is running, and return its process id."""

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
        """End dsh with SIGKILL, which gives it no chance to clean up."""
        self._process.kill()
        self._process.wait()

    def terminate(self) -> None:
        """Ask dsh to exit with SIGTERM, and wait until it has."""
        self._process.terminate()
        self._process.wait(DEADLINE_SECONDS)

    def restart(self) -> Self:
        """Start dsh again. If it is still running, ask it to exit first."""
        if self.running:
            self.terminate()
        return self.start()

    def close(self) -> None:
        """Stop dsh, and wait for its sidecars to exit."""
        if self.running:
            with suppress(subprocess.TimeoutExpired):
                self.terminate()
            self.kill()  # This does nothing unless dsh has ignored the request to exit.
        # A sidecar shares dsh's output, so each reader ends only when both processes have.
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
        """Add a directory to dsh's workspaces, creating it if need be, and return its id."""
        path.mkdir(parents=True, exist_ok=True)
        created = self.api("workspace/create", {"request": {"path": str(path)}})
        return str(created["workspace"]["workspaceId"])

    def session(
        self, cwd: Path | None = None, title: str | None = None, preset: str | None = None
    ) -> Session:
        """Create a session in the workspace `cwd`, or else in a new directory beside the home."""
        cwd = cwd or self.home.parent / f"workspace-{uuid.uuid4().hex[:8]}"
        request = {"workspaceId": self.workspace(cwd)}
        if preset:
            request["agentPreset"] = preset
        session = self.open(self.api("session/create", {"request": request})["sessionId"])
        if title:
            session.rename(title)
        return session

    def open(self, session_id: str, parent_id: str | None = None) -> Session:
        """Return a handle on an existing session, without loading it.

        A subagent needs `parent_id`, since dsh's API reaches it only through its parent.
        """
        return Session(self, session_id, parent_id)

    def dialogs(self, session_id: str | None = None) -> list[Dialog]:
        """Return the dialogs that await the person's answer, in one session or in all."""
        shown = list(self._dialogs.values())
        return [each for each in shown if each.open and session_id in (None, each.session_id)]

    def approval(self, session_id: str | None = None) -> Dialog:
        """Wait for a request for approval, which the caller can `allow()` or `reject()`."""
        return self._dialog("approval/request", session_id)

    def question(self, session_id: str | None = None) -> Dialog:
        """Wait for a question, which the caller can answer with `choose(label)`."""
        return self._dialog("user-questions/request", session_id)

    def _dialog(self, kind: str, session_id: str | None) -> Dialog:
        def find() -> Dialog | None:
            return next((each for each in self.dialogs(session_id) if each.kind == kind), None)

        return eventually(find)
