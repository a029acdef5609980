"""A demo scene: sessions are halted, dsh is killed, and after the resume their work finishes."""

import time
from collections import Counter

from dsh_switchboard.entrypoints.demo.stage import Stage
from dsh_switchboard.harness.model import Request, ToolCall

TITLE = "A halt stops everything, and the work outlives a crash"

_LEAST_STEPS = 6
_STEP_SECONDS = 0.4


def play(stage: Stage) -> None:
    workers = [stage.session("Migration"), stage.session("Test suite")]
    ids = {each.id for each in workers}
    steps = Counter[str | None]()
    finished = set[str | None]()

    def work(request: Request) -> ToolCall | str:
        """Script a model that keeps calling a tool, and finishes only after the resume."""
        time.sleep(_STEP_SECONDS)
        steps[request.session_id] += 1
        is_resumed = "Carry on" in request.text  # The notice that ends a halt has these words.
        if steps[request.session_id] < _LEAST_STEPS or not is_resumed:
            return ToolCall("session_find", query=f"step {steps[request.session_id]}")
        finished.add(request.session_id)
        return "Finished."

    stage.model.script(lambda request: request.session_id in ids, work)
    for worker in workers:
        worker.prompt("Work through the night.", wait=False)
    stage.check_soon(lambda: all(steps[id_] for id_ in ids), "Two sessions are at work.")

    stage.run("pause", "all", "--halt")
    stage.check_soon(lambda: " 0 running)" in stage.output_of("status"), "Nothing is running.")
    requests_before = len(stage.model.requests())
    stage.say(f"Killing dsh (process {stage.dsh.pid}) without warning, and starting it again.")
    stage.dsh.kill()
    stage.dsh.start()
    stage.check(
        len(stage.model.requests()) == requests_before, "No model request was made during the halt."
    )

    stage.run("resume", "all")
    stage.check_soon(lambda: finished == ids, "Both finished their work, with no chat opened.")
