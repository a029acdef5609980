"""A cap follows mail into the turns that it starts, in real dsh."""

import itertools
import os
import signal

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import Reply, ToolCall
from tests.dsh.test_money import PRICES
from tests.support.cli import Cli
from tests.support.halts import notices

DIME = 100_000
"""The input tokens that cost $0.10."""


class Errands:
    """A model that answers each word that it knows with a list of calls, at $0.10 a request."""

    def __init__(self, model):
        self.model, self.plans, self._doing = model, {}, {}
        model.script(lambda request: True, self._answer)

    def _answer(self, request):
        for word, plan in self.plans.items():
            if any(word in text for text in request.inputs):
                self._doing[request.session_id] = iter(plan(request))
        calls = self._doing.get(request.session_id, iter(())) if request.tools else iter(())
        return Reply(next(calls, "Done."), DIME, 0)

    def count(self, *sessions):
        ids = [each.id for each in sessions]
        return sum(not ids or request.session_id in ids for request, _ in self.model.ledger)


def toil(steps=None):
    numbers = itertools.islice(itertools.count(), steps)
    return (ToolCall("session_find", query=f"step {n}") for n in numbers)


def mail(to, text):
    return ToolCall("session_send", targetSessionId=to.id, text=text)


def is_held_for_another(session):
    return "started by work under the cap" in "".join(notices(session)[-1:])


def dimes_against_the_cap(cli):
    return round(cli.json("cap", "list")[0]["spent"] * 10)


def dimes_in_all(cli, grouping):
    return round(sum(row["usd"] for row in cli.json("cost", "--by", grouping)) * 10)


def test_a_chain_of_turns_stops_at_the_senders_cap_and_leaves_the_recipients_free(new_dsh, model):
    first = new_dsh(config=PRICES)
    second = new_dsh(first.home, dsh_home=first.home / "other")
    cli, errands = Cli(first.environment()), Errands(model)
    capped, last, other, middle = (*(first.session() for _ in range(3)), second.session())

    def relay(_):
        yield mail(last, "TOIL")
        model.wait_for(last.id)
        yield from toil()

    errands.plans = {
        "BEGIN": lambda _: [mail(middle, "RELAY")],
        "RELAY": relay,
        "TOIL": lambda _: toil(),
        "Carry on": lambda request: toil() if request.session_id == middle.id else [],
        "ASK": lambda _: [mail(last, "OWN")],
        "OWN": lambda _: toil(2),
    }
    cli.ok("cap", "set", capped.id, "--usd", "1")

    capped.prompt("BEGIN", wait=False)

    eventually(lambda: errands.count() >= 10)
    eventually(lambda: is_held_for_another(middle) and is_held_for_another(last))
    eventually(lambda: " 0 running)" in cli.ok("status"))
    spent = eventually(lambda: dimes_against_the_cap(cli) == (n := errands.count()) and n)
    assert spent <= 13

    # The person's prompt, and mail from a session with no cap, each get a whole turn.
    before = errands.count(middle, last)
    middle.prompt("OWN")
    other.prompt("ASK")
    eventually(lambda: errands.count(middle, last) == before + 6)
    last.wait_idle()
    eventually(lambda: dimes_in_all(cli, "session") == spent + 8)
    assert {dimes_in_all(cli, by) for by in ("team", "day")} == {spent + 8}
    assert dimes_against_the_cap(cli) == spent

    # What gave way goes on after a raise, under the cap, and a kill does not free it.
    cli.ok("cap", "set", capped.id, "--usd", "2")
    eventually(lambda: dimes_against_the_cap(cli) >= 20)
    eventually(lambda: " 0 running)" in cli.ok("status"))
    second.kill()
    second.start()
    os.kill(first.sidecar_pid(), signal.SIGKILL)
    cli.ok("cap", "set", capped.id, "--usd", "3", "--per", "month")

    eventually(lambda: dimes_against_the_cap(cli) >= 30 and " 0 running)" in cli.ok("status"))
    eventually(lambda: dimes_against_the_cap(cli) == errands.count() - 8)
    assert errands.count() - 8 <= 33


def test_what_such_a_turn_starts_is_under_the_cap_too(new_dsh, model, bubblewrap):
    dsh = new_dsh(config=PRICES)
    cli, errands, capped, helper = (
        Cli(dsh.environment()),
        Errands(model),
        dsh.session(),
        dsh.session(),
    )
    go = helper.cwd / "go"
    wait = "until [ -e go ]; do sleep 0.05; done"
    errands.plans = {
        "BEGIN": lambda _: [mail(helper, "DELEGATE")],
        "DELEGATE": lambda _: [
            ToolCall("model_call", provider="scripted", model="deepseek-flash", prompt="Hi"),
            ToolCall("spawn_model_subagent", prompt="LOOK"),
            ToolCall("bash", command=wait, description="Wait", run_in_background=True),
        ],
        "LOOK": lambda _: toil(2),
        "background job": lambda _: toil(),
    }
    cli.ok("cap", "set", capped.id, "--usd", "2")

    capped.prompt("BEGIN")
    eventually(
        lambda: any(
            e["data"]["source"]["kind"] == "subagent-settled" for e in helper.events("user/message")
        )
    )
    helper.wait_idle()
    helper.prompt("A turn of its own")
    go.touch()

    eventually(lambda: is_held_for_another(helper))
    eventually(lambda: dimes_against_the_cap(cli) == 20)
    assert errands.count() == 21

    # The recipient's own goal does not wait behind a turn that the cap has stopped.
    errands.plans["<goal_round>"] = lambda _: []
    helper.command("/goal Keep going")
    cli.ok("cap", "set", capped.id, "--usd", "2.2")
    eventually(lambda: errands.count() > 30)
    helper.command("/goal clear")
    assert dimes_against_the_cap(cli) == 22
