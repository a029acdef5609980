"""Sessions that work without end in real dsh, and what a person sees of their halts."""

import itertools
import threading

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall

QUESTION = "A question"

# Toil is slow, to spare the processor, except while `stays_quiet` watches for its requests.
_STEP_SECONDS = 0.25
_is_watched = threading.Event()


class Toil:
    """Makes sessions call a tool at each step until `finish()`. They answer a `QUESTION`."""

    def __init__(self, model, *sessions):
        self.model, self.ids, self.done = model, {each.id for each in sessions}, False
        self._steps = itertools.count()
        model.script(lambda request: request.session_id in self.ids, self._answer)
        for session in sessions:
            session.prompt("Work", wait=False)
        for session in sessions:
            model.wait_for(lambda r, id_=session.id: r.session_id == id_ and r.results)

    def _answer(self, request):
        if request.inputs[-1:] == [QUESTION]:
            return "Answered."
        _is_watched.wait(_STEP_SECONDS)
        step = f"step {next(self._steps)}"
        return "Finished." if self.done else ToolCall("session_find", query=step)

    def finish(self):
        self.done = True


def notices(session):
    """What Switchboard has said in the session's chat."""
    done = (event["data"] for event in session.events("command/done"))
    return [each["text"] for each in done if each["commandId"].startswith("switchboard-")]


def is_parked(session):
    return session.summary()["running"] and "".join(notices(session)[-1:]).startswith("Held")


def halt(cli, target="all"):
    """Halt from the terminal, and wait until nobody is still finishing anything."""
    said = cli.ok("pause", target, "--halt")
    eventually(lambda: " 0 running)" in cli.ok("status"))
    return said


def stays_quiet(model, witness):
    """Whether no held session makes a request in the time that `witness` takes two turns."""
    before = len(model.requests(lambda request: request.session_id != witness.id))
    _is_watched.set()
    try:
        for _ in range(2):
            witness.call("session_list")
    finally:
        _is_watched.clear()
    return len(model.requests(lambda request: request.session_id != witness.id)) == before
