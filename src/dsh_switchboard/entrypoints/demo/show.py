"""Plays the demo: starts `switchboard run` in a temporary folder, and checks what it has done."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints.demo import agents, shop
from dsh_switchboard.harness.driver import Dsh, DshError, offline_environment, offline_patch
from dsh_switchboard.harness.model import ScriptedModel

# The scripted model's price, in dollars for a million tokens.
_PRICES = {"scripted/deepseek-flash": {"input": 3, "output": 15}}
_READING_SECONDS = 2


def run(serve: bool) -> None:
    """Play the demo. With `serve`, then leave a dsh running, with the run on its board."""
    if not shutil.which("git"):
        raise Refusal("demo-failed", "The demo needs git, as every run does. Install it.")
    with (
        tempfile.TemporaryDirectory(prefix="switchboard-", ignore_cleanup_errors=True) as root,
        ScriptedModel() as model,
    ):
        demo = _Demo(Path(root).resolve(), model)
        try:
            demo.play()
            if serve:
                demo.serve()
        except subprocess.CalledProcessError as error:
            raise Refusal("demo-failed", f"The demo stopped: {error}\n{error.stderr}") from error
        except (DshError, OSError) as error:
            raise Refusal("demo-failed", f"The demo stopped: {error}") from error


class _Demo:
    """One playing of the demo. All that it and its run write lies in `root`."""

    def __init__(self, root: Path, model: ScriptedModel) -> None:
        self._root = root
        self._model = model
        self._shop = root / "shop"
        self._home = root / "home"
        self._console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._is_paced = sys.stdout.isatty()
        self._agents = agents.Agents(is_paced=self._is_paced)
        self._variables = {
            "DSH_SWITCHBOARD_HOME": str(self._home),
            "DSH_SWITCHBOARD_PRICES": json.dumps(_PRICES),
            # dsh would leave files in the system's temp directory and in the person's cache.
            **dict.fromkeys(("TMPDIR", "TEMP", "PKG_NATIVE_CACHE_PATH"), str(root / "temp")),
            # These two say where the run's copies go: on Windows, and everywhere else.
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(root / "data"),
            "XDG_DATA_HOME": str(root / "data"),
        }
        self._environment = shop.without_git_settings(offline_environment(self._home / "dsh"))
        self._environment |= self._variables

    def play(self) -> None:
        began = time.monotonic()
        self._console.print(
            "This runs a plan on a small repository, in a temporary folder.\n"
            "The model is scripted and its price is made up, so no key or network is needed.\n"
            "The rest is real: dsh, its sandbox, git and the tests."
        )
        (self._root / "temp").mkdir()
        shop.create(self._shop)
        self._show_command("cat PLAN.md")
        self._console.print(shop.PLAN, end="")
        if self._is_paced:
            time.sleep(_READING_SECONDS)
        self._run_plan()
        self._show_command(f"git log --oneline {shop.BRANCH}")
        self._console.print(shop.git(self._shop, "log", "--oneline", shop.BRANCH))
        self._check_result()
        self._console.print(
            f"\nEvery check passed, in {time.monotonic() - began:.0f} s. The folder is removed as "
            "the demo ends.\nIn a repository of yours: switchboard init, and then "
            "switchboard run PLAN.md --usd 10"
        )

    def _show_command(self, command: str) -> None:
        self._console.print(f"\n$ {command}", style="bold cyan")

    def _run_plan(self) -> None:
        """Start the command on this process's own output, so that a terminal gets the live view."""
        self._model.script(lambda request: True, self._agents.answer)
        offline_patch(self._model, self._root / "scripted.json")
        words = ["run", "PLAN.md", "--usd", "1", "--yes", "--patch", "../scripted.json"]
        self._show_command(f"switchboard {' '.join(words)}")
        with subprocess.Popen(
            [sys.executable, "-m", "dsh_switchboard", *words],
            cwd=self._shop,
            env=self._environment,
            stdin=subprocess.DEVNULL,
        ) as process:
            try:
                process.wait()
            finally:
                # If the demo is interrupted, the run must have ended before its folder is removed.
                process.terminate()
                while process.returncode is None:
                    with suppress(KeyboardInterrupt):
                        process.wait()
        if process.returncode:
            raise Refusal("demo-failed", "The demo's run did not finish. The reason is above.")

    def _check_result(self) -> None:
        self._check(self._agents.worked_side_by_side, "Tasks 2, 3 and 4 were done side by side.")
        self._check(
            self._agents.was_told_of_failure,
            "Task 2 broke the tests, and went back to its agent with their output.",
        )
        commits = shop.git(self._shop, "rev-list", f"main..{shop.BRANCH}").split()
        self._check(
            len(commits) == agents.TASK_COUNT
            and all(shop.passes_its_tests(self._shop, each, self._root / each) for each in commits),
            "Each task is one commit, and each commit passes the tests in a new clone.",
        )
        served = sum(reply.input_tokens + reply.output_tokens for _, reply in self._model.ledger)
        self._check(
            self._tokens_billed() == served,
            f"The bill counts exactly the {served:,} tokens that the model served.",
        )
        self._check(
            shop.git(self._shop, "status", "--porcelain", "--branch", "--ignored") == "## main\n"
            and shop.git(self._shop, "rev-list", "--count", "main") == "1\n",
            "The checkout and its branch are as they were.",
        )

    def _tokens_billed(self) -> int:
        printed = subprocess.run(
            [sys.executable, "-m", "dsh_switchboard", "cost", "--json"],
            env=self._environment,
            check=True,
            capture_output=True,
            encoding="utf-8",
        ).stdout
        return sum(row["inputTokens"] + row["outputTokens"] for row in json.loads(printed))

    def _check(self, happened: bool, statement: str) -> None:
        """Print the statement if it has happened, or else end the demo with an error."""
        if not happened:
            raise Refusal("demo-failed", f"This did not happen: {statement}")
        self._console.print(f"ok: {statement}", style="green")

    def serve(self) -> None:
        self._model.script(lambda request: True, lambda request: "Noted. (This model is scripted.)")
        with Dsh(self._model, self._home, env=self._variables) as dsh, suppress(KeyboardInterrupt):
            dsh.workspace(self._shop)
            self._console.print(
                "\nOpen this address, and choose Switchboard in the sidebar. The run is under "
                f"Teams, and its repository is {self._shop}. Ctrl-C ends the demo."
            )
            self._console.print(f"dsh web: {dsh.url}")
            while dsh.running:
                time.sleep(0.5)
            raise DshError("exited", f"dsh is no longer running. It printed:\n{dsh.output}")
