"""Starts real dsh in a temporary home, and plays the demo's scenes in it."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints.demo.scenes import (
    branch,
    busy_day,
    halt,
    lessons,
    mail,
    pauses,
    team,
)
from dsh_switchboard.entrypoints.demo.stage import Stage
from dsh_switchboard.harness.driver import Dsh, DshError
from dsh_switchboard.harness.model import ScriptedModel

SCENES = [mail, pauses, team, branch, lessons, halt]
# This makes `deepseek-pro` a model with a price, in dollars for a million tokens.
_PRICES = '{"scripted/deepseek-pro": {"input": 1.5, "output": 6}}'


def run(serve: bool) -> None:
    """Play every scene. With `serve`, add one more and leave dsh running for the person."""
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(
        "Starting real dsh with Switchboard in a temporary home.\n"
        "The model is scripted and runs on this machine, so no key or network is needed.\n"
        "The tool calls, receipts and crashes below are real."
    )
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="switchboard-", ignore_cleanup_errors=True) as root,
        ScriptedModel() as model,
    ):
        # This is the reply to any request for which a scene has no script of its own.
        model.script(lambda request: True, lambda request: "Noted. (This model is scripted.)")
        dsh = Dsh(model, Path(root, "home"))
        dsh.env["DSH_SWITCHBOARD_PRICES"] = _PRICES
        try:
            with dsh:
                stage = Stage(dsh, Path(root, "shop"), console)
                scenes = [*SCENES, busy_day] if serve else SCENES
                for number, scene in enumerate(scenes, 1):
                    console.print(f"\n{number}. {scene.TITLE}", style="bold")
                    scene.play(stage)
                console.print(f"\nEvery check passed, in {time.monotonic() - began:.0f} s.")
                if serve:
                    _serve(dsh, console)
        except (DshError, OSError) as error:
            message = f"The demo stopped: {error}\ndsh printed:\n{dsh.output}"
            raise Refusal("demo-failed", message) from error


def _serve(dsh: Dsh, console: Console) -> None:
    with suppress(KeyboardInterrupt):
        console.print("\nOpen this address, and choose Switchboard in the sidebar. Ctrl-C ends it.")
        console.print(f"dsh web: {dsh.url}")
        while dsh.running:
            time.sleep(0.5)
        raise DshError("exited", "dsh is no longer running.")
