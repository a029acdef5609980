"""Whatever a tool is given, it works or refuses. It never fails inside, or blames the store."""

import json
import traceback

import anyio

from dsh_switchboard.core.foreign_json import TooDeep, read_json
from dsh_switchboard.store.tables.domains import pauses
from tests.support.fuzzing import as_json, mutated
from tests.support.teams import task

CALLS_IN_ONE_PROJECT = 150
WAITS = ("waitSeconds", "timeoutSeconds")


def plausible(chance, name, schema, known):
    """A value that gets past the parser, so that the one odd part reaches the tool."""
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if schema["type"] == "object":
        return {
            key: plausible(chance, key, each, known)
            for key, each in schema.get("properties", {}).items()
            if key in schema.get("required", ()) or (key not in WAITS and chance.random() < 0.3)
        }
    if schema["type"] == "array":
        return [plausible(chance, name, schema["items"], known)]
    if schema["type"] == "string":
        fitting = [value for word, value in known.items() if word in name.lower()]
        return chance.choice(fitting or [*known.values(), "word"])
    return chance.random() < 0.5 if schema["type"] == "boolean" else 1


async def new_project(world, name):
    me = await world.session(project=name)
    other = await world.session(project=name, domain=f"{name}:docs")
    members = [{"memberId": "dev", "role": "r", "prompt": "p"}]
    await me.call("team_create", name=name, members=members, tasks=[task(), task()])
    sent = await me.call("session_send", targetSessionId=other.id, text="Hi")
    return me, {
        **dict.fromkeys(("session", "target"), other.id),
        **dict.fromkeys(("member", "assignee", "reviewer"), "dev"),
        **dict.fromkeys(("task", "dependencies"), "t1"),
        **dict.fromkeys(("messageid", "inreplyto"), sent["messageId"]),
        "domain": "docs",
        "project": name,
    }


async def test_every_call_gets_a_receipt_that_is_no_internal_error(world, rounds, caplog):
    faults = {}
    for number, chance in enumerate(rounds(300)):
        if number % CALLS_IN_ONE_PROJECT == 0:
            me, known = await new_project(world, f"shop{number}")
        tool = chance.choice(list(world.node.dispatcher.tools.values()))
        try:
            usual = plausible(chance, "", tool.schema, known)
            arguments = read_json(as_json(chance, mutated(chance, usual)))
        except TooDeep as error:
            arguments = error.shallow
        caplog.clear()
        # Some tools wait, for as long as they are told to.
        with anyio.move_on_after(0.3):
            receipt = json.loads(await me.dispatch(tool.name, arguments))
            reason = receipt.get("reason") or ""
            if reason == "internal-error" or reason.startswith("store-"):
                logged = [each.exc_info[1] for each in caplog.records if each.exc_info]
                if any(type(getattr(each, "obj", 0)).__name__[:4] == "Fake" for each in logged):
                    continue  # The call got as far as a method that the fake host lacks.
                why = [traceback.format_exception(each)[-1][:120] for each in logged]
                faults[tool.name, str(why)[:40]] = (why or receipt, ascii(arguments)[:300])
        # Or a pause would keep every later call from getting far.
        if tool.name == "set_domain_state":
            await world.store.write(lambda tx: tx.execute(pauses.delete()))

    assert not faults, "\n".join(map(str, faults.items()))
