"""The helpers with which a demo scene opens sessions, calls tools, narrates and checks results."""

import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import compact_json, shorten
from dsh_switchboard.harness.driver import Dsh, Session, eventually

_LINE_LENGTH = 200
_UUID = re.compile(r"([0-9a-f]{8})-[0-9a-f-]{27}")


class Stage:
    """The running dsh and its scripted model, with the console that the demo prints to."""

    def __init__(self, dsh: Dsh, workspace: Path, console: Console) -> None:
        self.dsh = dsh
        self.model = dsh.model
        self.workspace = workspace
        self._console = console
        self._titles: dict[str, str] = {}

    def session(self, title: str, workspace: Path | None = None) -> Session:
        """Open a session with this title."""
        session = self.dsh.session(workspace or self.workspace, title)
        self._titles[session.id] = title
        return session

    def say(self, text: str) -> None:
        self._console.print(f"  {text}")

    def call(self, session: Session, tool: str, /, **arguments: object) -> dict[str, Any]:
        """Have a session call a tool, print the call and its receipt, and return the receipt."""
        receipt = session.call(tool, **arguments)
        self.show_call(self._titles[session.id], tool, arguments, receipt)
        return receipt

    def show_call(
        self, caller: str, tool: str, arguments: Mapping[str, object], receipt: dict[str, Any]
    ) -> None:
        self._console.print(
            _shortened(f"    {caller} > {tool} {compact_json(arguments)}"), style="cyan"
        )
        self._console.print(_shortened(f"      {compact_json(receipt)}"), style="dim")

    def output_of(self, *arguments: str) -> str:
        """Run a `switchboard` command on the demo's store, and return what it printed."""
        command = [sys.executable, "-m", "dsh_switchboard", *arguments]
        done = subprocess.run(
            command, env=self.dsh.environment(), capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise Refusal("demo-failed", f"switchboard {arguments[0]} failed: {done.stderr}")
        return done.stdout

    def run(self, *arguments: str) -> None:
        """Run a `switchboard` command, and print it with its output."""
        self._console.print(f"    $ switchboard {' '.join(arguments)}", style="cyan")
        for line in self.output_of(*arguments).splitlines():
            self._console.print(_shortened(f"      {line}"), style="dim")

    def check(self, happened: object, statement: str) -> None:
        """Print the statement if `happened` is true, or else end the demo with an error."""
        if not happened:
            raise Refusal("demo-failed", f"This did not happen: {statement}")
        self._console.print(f"  ok: {statement}", style="green")

    def check_soon(self, probe: Callable[[], object], statement: str) -> None:
        """Wait for `probe` to return something true, and then `check` the statement."""
        try:
            happened = eventually(probe)
        except TimeoutError:
            happened = False
        self.check(happened, statement)


def _shortened(line: str) -> str:
    """Cut each UUID in a line to its first eight digits, and then the line to fit the console."""
    return shorten(_UUID.sub(r"\1…", line), _LINE_LENGTH)


def received(session: Session, texts: list[str]) -> list[str]:
    """Return each appearance of one of `texts` in the session's history, in order."""
    return [text for entry in session.history() for text in texts if text in entry]
