"""Real Claude Code and Codex, each with a home of its own and a scripted model on loopback."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from dsh_switchboard.harness.chat import ToolCall
from dsh_switchboard.harness.waiting import eventually
from tests.support.cli import Cli
from tests.support.client_model import ClientModel
from tests.support.repositories import Repository

PROGRAMS = Path(__file__).parents[2] / ".venv" / "clients" / "node_modules" / ".bin"
PRICES = """
prices."claude-opus-5-6" = { input = 5, output = 25 }
prices."gpt-6.3-astra" = { input = 2, output = 8 }
"""
_QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
)
_CODEX_CONFIG = """model_provider = "local"
model_providers.local.name = "local"
model_providers.local.base_url = "{url}/v1"
model_providers.local.wire_api = "responses"
model_providers.local.request_max_retries = 0
model_providers.local.stream_max_retries = 0
sandbox_mode = "workspace-write"
# Otherwise its sandbox makes a /tmp/.git, which other tests would take for their repository.
sandbox_workspace_write.exclude_slash_tmp = true
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ remote_plugin = false, daemon_auto_start = {daemon}, daemon_updates = false }}
projects.{project}.trust_level = "trusted"
"""


def codex_config(url, trusted, daemon=False):
    return _CODEX_CONFIG.format(
        url=url, project=json.dumps(str(trusted)), daemon=json.dumps(daemon)
    )


def client_environment(user, url):
    """The variables that give both clients the home `user`, and keep them to the model at `url`."""
    return dict.fromkeys(_QUIET, "1") | {
        "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(user),
        "HTTPS_PROXY": url,
        "NO_PROXY": "127.0.0.1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "none",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


class Window:
    """An open client. Its model obeys `order`, then follows `script`, and else reads its mail."""

    def __init__(self, clients):
        self.clients, self.model = clients, clients.model
        self.word = f"window-{len(clients.model.scripts)}"
        self.model.scripts[self.word] = self._answer
        self.script, self._orders, self.results = lambda request: None, {}, {}

    @property
    def requests(self):
        return self.model.of(self.word)

    def _answer(self, request):
        for id_, call in list(self._orders.items()):
            if id_ in request.new_text and id_ not in self.results:
                self.results[id_] = None
                return call
            if id_ in request.answered:
                self.results[id_] = request
                return "Did it."
        has_mail = "mailbox_check reads mail" in request.new_text
        return self.script(request) or (ToolCall("mailbox_check") if has_mail else None)

    def order(self, call):
        """The prompt that makes its model issue the call."""
        self._orders[call.id] = call
        return f"{self.word} {call.id}"

    def use(self, call):
        """The model's next request, which holds the call's result."""
        self.type(self.order(call))
        found = eventually(lambda: self.results.get(call.id))
        self.wait_idle()
        return found

    def call(self, tool, /, **arguments):
        receipt = self.use(ToolCall(tool, **arguments)).receipt
        self.id = receipt["peer"]["id"]
        return receipt

    def heard(self, words):
        return [each for each in self.requests if words in each.new_text]


class ClaudeCode(Window):
    """Headless, and kept open by its input."""

    def open(self, *arguments, **environment):
        formats = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
        command = ["claude", "-p", *formats, "--permission-mode", "acceptEdits", *arguments]
        command += ["--allowedTools", "Bash"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process, self.output = self.clients.start(command, environment, **pipes), []
        threading.Thread(
            target=lambda: self.output.extend(self.process.stdout), daemon=True
        ).start()
        return self

    def _send(self, value):
        self.process.stdin.write(json.dumps(value).encode() + b"\n")
        self.process.stdin.flush()

    def type(self, text):
        self._seen = len(self.output)
        self._send({"type": "user", "message": {"role": "user", "content": text}})

    def wait_idle(self):
        eventually(lambda: any(b'"type":"result"' in each for each in self.output[self._seen :]))

    def interrupt(self):
        self._send(
            {"type": "control_request", "request_id": "1", "request": {"subtype": "interrupt"}}
        )

    def edit(self, path):
        return ToolCall("Write", file_path=str(self.clients.project / path), content="new\n")

    def shell(self, line):
        return ToolCall("Bash", command=line)

    @property
    def screen(self):
        return b"".join(self.output).decode()

    def close(self):
        self.process.stdin.close()
        self.process.wait(30)

    def resume(self):
        return self.open("--resume", re.findall('"session_id":"([^"]+)', self.screen)[-1])


class Codex(Window):
    """In a terminal, since `codex exec` cannot sit idle."""

    def open(self, *arguments, **environment):
        import pty
        import termios

        self._terminal, inner = pty.openpty()
        termios.tcsetwinsize(inner, (40, 200))
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        command, self.output = ["codex", *arguments, "--no-alt-screen"], []
        self.process = self.clients.start(command, environment, start_new_session=True, **ends)
        os.close(inner)
        threading.Thread(target=self._read, daemon=True).start()
        if not self.clients.trusts_hooks:
            eventually(lambda: "need review" in self.screen)
            # The question ignores keys for its first moments.
            eventually(lambda: "› 2. Trust" in self.screen or self._keys("2"))
            eventually(lambda: "Trusting hooks" in self.screen or self._keys("\r"))
        eventually(lambda: "default · " in self.screen.rpartition("Trusting hooks")[2])
        return self

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._terminal, 65536):
                self.output.append(chunk)
                if b"\x1b[6n" in chunk:  # It asks where the cursor is.
                    self._keys("\x1b[1;1R")

    def _keys(self, text):
        os.write(self._terminal, text.encode())

    @property
    def screen(self):
        text = b"".join(self.output).decode(errors="replace")
        return " ".join(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", " ", text).split())

    def type(self, text):
        self._keys(f"\x1b[200~{text}\x1b[201~\r")  # As a paste, so that Enter is no part of it.

    def wait_idle(self):
        eventually(lambda: re.findall(r"7501;state=(\w+)", self.screen)[-1] != "working")

    def interrupt(self):
        self._keys("\x1b")

    def edit(self, path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch"
        return ToolCall("exec", script=f"text(await tools.apply_patch({json.dumps(patch)}))")

    def shell(self, line):
        call = f"tools.exec_command({json.dumps({'cmd': line, 'yield_time_ms': 30_000})})"
        return ToolCall("exec", script=f"text((await {call}).output)")

    def close(self):
        self.type("/quit")
        self.process.wait(30)

    def resume(self):
        return self.open("resume", re.findall(r"resume ([0-9a-f-]{36})", self.screen)[-1])


KINDS = {"claude-code": ClaudeCode, "codex": Codex}


class Clients:
    def __init__(self, root, model, empty_store):
        self._empty_store = empty_store
        self.model, self.user, self.home = model, root / "user", root / "switchboard"
        self.repository = Repository(root / "shop")
        self.project = self.repository.path
        for folder in (self.user / ".codex", self.user / "temp", self.home):
            folder.mkdir(parents=True)
        (self.home / "config.toml").write_text(PRICES)
        self.codex_config = self.user / ".codex" / "config.toml"
        self.configure_codex(daemon=False)
        kept = ("GIT_CEILING_DIRECTORIES", "XDG_DATA_HOME")
        self.environment = {name: os.environ[name] for name in kept} | {
            **client_environment(self.user, model.url),
            "TERM": "xterm",
            **dict.fromkeys(("TMPDIR", "XDG_RUNTIME_DIR"), str(self.user / "temp")),
            "MCP_CONNECT_TIMEOUT_MS": "60000",  # A busy machine can take longer than its 5 s.
        }
        self.cli = Cli(self.environment | {"DSH_SWITCHBOARD_HOME": str(self.home)})

    def configure_codex(self, daemon):
        self.codex_config.write_text(codex_config(self.model.url, self.project, daemon))

    @property
    def trusts_hooks(self):
        return "trusted_hash" in self.codex_config.read_text()

    def start(self, command, environment=None, **options):
        environment = self.environment | (environment or {})
        return subprocess.Popen(command, env=environment, cwd=self.project, **options)

    def open(self, client, **environment):
        if not (self.home / "clients" / client).exists():
            self.cli.ok("mcp", "install", client)
        if not (self.home / self._empty_store.name).exists():
            shutil.copy(self._empty_store, self.home)  # Quicker than the server's migrations.
        window = KINDS[client](self).open(**environment)
        window.call("session_list")
        return window

    def run_once(self, client, call):
        """One headless run, in which the model makes one call. Returns its next request."""
        window = KINDS[client](self)
        command = ["codex", "exec"]
        if client == "claude-code":
            command = ["claude", "-p", "--permission-mode", "acceptEdits"]
        process = self.start([*command, window.order(call)], stdin=subprocess.DEVNULL)
        assert process.wait(60) == 0
        return window.results[call.id]

    def close(self):
        """Codex's daemon leaves its parent, so our processes are known by the home we gave them."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.user):
                    process.kill()


@pytest.fixture
def clients(empty_store):
    if not (PROGRAMS / "codex").exists():
        pytest.skip("Claude Code and Codex are not installed. `make test` does that, with npm.")
    # A short path, since each client makes sockets in it, and not one that sandboxes hide.
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as root:
        opened = Clients(Path(root), ClientModel(), empty_store)
        yield opened
        for request in opened.model.requests:  # Shown if the test fails.
            print(request.window, repr(request.new_text[-400:]))
        opened.close()
        opened.model.shutdown()
