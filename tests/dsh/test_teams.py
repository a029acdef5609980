"""Teams through real dsh, with scripted members."""

import itertools
import threading
import time

import pytest

from dsh_switchboard.core.files import write_file
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import HttpFailure, Reply, ToolCall
from tests.support.cli import Cli
from tests.support.prefixes import as_read, shared_bytes
from tests.support.teams import diligent_member, recruit, task


def is_member(request):
    return "From the captain:" in request.text


def create(captain, names, tasks=(), **more):
    members = [recruit(name) if isinstance(name, str) else name for name in names]
    created = captain.call("team_create", name="T", members=members, tasks=list(tasks), **more)
    return {each["id"]: each["sessionId"] for each in created["team"]["members"]}


def heard(captain, text):
    return [entry for entry in captain.history() if text in entry]


def graph(names, size, assigned=True):
    """Each task depends on two of the row before it."""
    width = len(names)
    return [
        task(
            names[n % width] if assigned else None,
            *{f"t{m + 1}" for m in (n - width, n // width * width - 1) if m >= 0},
        )
        for n in range(size)
    ]


def test_each_tool_from_the_captains_side(dsh, model):
    captain = dsh.session()
    model.script(is_member, diligent_member)
    create(captain, [])
    a = captain.call("team_add_member", **recruit("a"))["member"]["sessionId"]
    assert captain.call("team_add_members", members=[recruit("前端")])["results"][0]["ok"]
    eventually(
        lambda: {m["lastWords"] for m in captain.call("team_status")["members"]} == {"Done."}
    )

    with model.block(a):
        assert captain.call("team_create_task", **task("a"))["taskId"] == "t1"
        assert captain.call("team_claim_task", taskId="t1", memberId="a")["claimedBy"] == "a"
        waiting = captain.start_call("team_wait", taskId="t1")
    assert waiting.result(60)["wokenBy"] == "task-completed"
    assert captain.call("team_update_task", taskId="t1", status="pending")["allowed"] == []
    assert captain.call("team_send_message", to="前端", text="Thanks")["delivered"] == "live"
    assert captain.call("team_delete")["notStopped"] == []
    assert heard(captain, "finished") == []


def test_a_persons_message_ends_a_wait(dsh):
    captain = dsh.session()
    create(captain, [])

    waiting = captain.start_call("team_wait")
    eventually(lambda: "team_wait" in str(captain.events("tool/call")))
    captain.prompt("Stop waiting", wait=False)

    assert waiting.result(60)["from"] == "person"


@pytest.mark.parametrize("assigned", [True, False])
def test_forty_tasks_cost_few_requests(dsh, model, assigned):
    captain, names = dsh.session(), [f"m{n}" for n in range(8)]
    model.script(is_member, diligent_member)

    members = create(captain, names, graph(names, 40, assigned))

    eventually(lambda: heard(captain, "All tasks are done: 40 completed"), 120)
    captain.wait_idle()
    beyond_first_turns = sum(len(model.requests(id_)) - 1 for id_ in members.values())
    assert len(model.requests(captain.id)) <= 5
    assert beyond_first_turns <= 2.5 * 40
    assert all(each.inputs for each in model.requests(is_member))
    captain.call("team_delete")


def test_a_report_or_a_verdict_ends_the_turn_unless_there_is_more_to_see(dsh, model):
    captain = dsh.session()
    (captain.cwd / "AGENTS.md").write_text("Prices are in cents.")

    def report(task_id):
        return ToolCall("team_update_task", taskId=task_id, status="completed")

    def mail_comes_meanwhile():
        captain.call("team_send_message", to="mailed", text="Use euros.")
        return report("t2")

    answers = {
        "Task t1 is": lambda: report("t1"),
        "Review t1,": lambda: ToolCall("team_review_task", taskId="t1", verdict="approve"),
        "Task t2 is": mail_comes_meanwhile,
        "Task t3 is": lambda: [ToolCall("team_status"), report("t3")],
        "Task t4 is": lambda: report("t9"),
        "t9": lambda: report("t4"),
    }
    formed = threading.Event()

    def answer(request):
        formed.wait(60)
        return next((make() for cue, make in answers.items() if cue in request.new_text), None)

    model.script(is_member, answer)
    names = ["plain", "mailed", "busy", "refused"]
    plan = [task("plain", reviewer="judge"), *map(task, names[1:])]
    members = create(captain, [*names, "judge", recruit("spare", prompt=None)], plan)
    formed.set()

    eventually(lambda: heard(captain, "All tasks are done: 4 completed"))
    eventually(lambda: at_rest(captain))
    counts = {name: len(model.requests(id_)) for name, id_ in members.items()}
    assert counts == {"plain": 1, "judge": 1, "mailed": 2, "busy": 2, "refused": 2, "spare": 0}
    assert "Use euros." in model.requests(members["mailed"])[1].new_text
    one, other = (model.wait_for(members[name]) for name in ("plain", "judge"))
    shared = as_read(one)[: shared_bytes(one, other)]
    assert b"Prices are in cents." in shared and b"Stand by" in shared
    captain.call("team_delete")


def test_sixteen_members_finish_sixty_tasks_across_two_kills(new_dsh, model):
    dsh = new_dsh()
    captain, names = dsh.session(), [f"m{n}" for n in range(16)]
    captain.select_model("deepseek-pro")
    members = [recruit(name, model="deepseek-flash", reasoningEffort="low") for name in names]
    model.script(is_member, diligent_member)

    def at(task_id):
        return model.block(lambda request: f"Task {task_id} is yours" in request.new_text)

    stops = [at("t20"), at("t45")]
    ids = create(captain, members, graph(names, 60)).values()
    before = len(model.requests(captain.id))
    for stop in stops:
        stop.wait(120)
        dsh.kill()
        stop.release()
        dsh.start()  # Nobody opens the captain's chat.

    model.wait_for(lambda request: "Task t60 is yours" in request.new_text, 120)
    eventually(lambda: heard(captain, "All tasks are done: 60 completed"), 120)
    reports = [
        line for text in captain.history() for line in text.split("\n") if "completed (" in line
    ]
    assert sorted(line.split()[1] for line in reports) == sorted(f"t{n}" for n in range(1, 61))
    assert all(
        'Team "T":' in each.new_text
        for each in model.requests(captain.id)[before:]
        if not each.results
    )
    routes = {(request.model, request.effort) for id_ in ids for request in model.requests(id_)}
    assert routes == {("deepseek-flash", "low")}


def test_a_team_larger_than_the_hosts_room_takes_turns(new_dsh, model):
    dsh = new_dsh(patch=[{"id": "subagent", "config": {"maxActiveSubagents": 2}}])
    captain, names = dsh.session(), list("abcde")
    model.script(is_member, diligent_member)

    create(captain, names, graph(names, 10))

    eventually(lambda: heard(captain, "All tasks are done: 10 completed"))
    assert Cli(dsh.environment()).json("status")[-1]["counts"] == {"completed": 10}


def test_sixteen_members_can_all_wait(dsh, model):
    captain, names = dsh.session(), [f"m{n}" for n in range(16)]
    model.script(
        is_member,
        lambda r: diligent_member(r) or ToolCall("team_wait", timeoutSeconds=r.at % 1 + 99),
    )
    create(captain, names)
    eventually(lambda: {m["state"] for m in captain.call("team_status")["members"]} == {"waiting"})

    captain.call("team_create_task", **task("m15"))

    eventually(lambda: heard(captain, "All tasks are done"))
    assert captain.call("team_delete")["notStopped"] == []


def test_a_members_error_reaches_the_captain(dsh, model):
    captain = dsh.session()
    model.script(lambda r: "Task t1 is yours" in r.new_text, lambda _: HttpFailure(401, "Bad key"))

    create(captain, ["a"], [task("a")])

    assert "Bad key" in eventually(lambda: heard(captain, 't1 "Work" is not moving'))[0]
    captain.call("team_delete")


def busy_family(dsh, model, on_model=None, **more):
    """A member and its two subagents, which all work without end at 100 tokens a step."""
    captain, steps = dsh.session(), itertools.count()
    if on_model:
        captain.select_model(on_model)

    def work(request):
        if "From the captain" in request.new_text:
            return [
                ToolCall("spawn_model_subagent", prompt=f"Toil for {captain.id}") for _ in range(2)
            ]
        time.sleep(0.05)
        return Reply(ToolCall("session_find", query=f"step {next(steps)}"), 50, 20, 30)

    def in_family(request):
        return request.session_id != captain.id and f"Toil for {captain.id}" in request.text

    model.script(in_family, work)
    create(captain, [recruit("a", prompt=f"Toil for {captain.id}")], **more)
    return captain, lambda: model.requests(in_family)


def at_rest(captain):
    sessions = captain.call("session_list", workspace=str(captain.cwd))["sessions"]
    return not any(each["running"] for each in sessions if each["sessionId"] != captain.id)


def test_deleting_a_team_stops_its_members_subagents_too(dsh, model):
    captain, requests = busy_family(dsh, model)
    eventually(lambda: len({request.session_id for request in requests()}) == 3)

    assert captain.call("team_delete")["notStopped"] == []

    assert at_rest(captain)
    made = len(requests())
    assert (at_rest(captain), len(requests())) == (True, made)


def test_a_budget_holds_members_and_descendants_until_the_person_raises_it(dsh, model):
    captain, requests = busy_family(dsh, model, budgetTokens=1500)

    for budget in (1500, 3000):
        question = dsh.question(captain.id)
        eventually(lambda: at_rest(captain))
        tokens = captain.call("team_status")["tokens"]
        assert tokens["spent"] == 15 + 100 * (len(requests()) - 1)
        assert budget <= tokens["spent"] < budget + 3 * 100
        assert tokens["byModel"] == {"scripted/deepseek-flash": tokens["spent"]}
        assert f"from {budget:,} to" in question.request["questions"][0]["question"]
        question.choose("Allow" if budget == 1500 else "Deny")

    eventually(lambda: captain.id not in str(Cli(dsh.environment()).json("approvals")))
    assert captain.call("team_status")["members"][0]["state"] == "budget"
    captain.call("team_delete")


def test_a_budget_in_dollars_waits_for_a_price_and_then_holds_at_its_limit(new_dsh, model):
    dsh = new_dsh()
    cli = Cli(dsh.environment())
    captain, requests = busy_family(dsh, model, on_model="mystery", budgetUsd=1.5)
    eventually(lambda: "has no price" in cli.ok("status"))
    assert requests() == []

    prices = '[prices."scripted/mystery"]\ninput = 1000\noutput = 1000'
    write_file(dsh.home / "config.toml", prices)

    question = dsh.question(captain.id)
    eventually(lambda: at_rest(captain))
    spent = captain.call("team_status")["tokens"]["spentUsd"]
    assert spent == pytest.approx(0.015 + 0.1 * (len(requests()) - 1)) and 1.5 <= spent < 1.8
    assert "from $1.50 to $3.00" in question.request["questions"][0]["question"]
    made = len(requests())
    question.choose("Allow")
    eventually(lambda: len(requests()) > made)


def test_a_members_request_for_a_dearer_model_shows_in_the_captain(dsh, model):
    captain = dsh.session()
    dearer = ToolCall("spawn_model_subagent", prompt="Think", model="deepseek-pro")
    model.script(lambda request: "Task t1 is yours" in request.new_text, lambda _: dearer)
    create(captain, ["scout"], [task("scout")])

    question = dsh.question(captain.id)

    assert "scout (role of scout) asks to" in question.request["questions"][0]["question"]
    assert captain.call("team_status")["tasks"][0]["cause"] == "approval"
    captain.call("team_delete")


def test_the_captain_gets_a_brief_after_compaction(dsh, model):
    captain = dsh.session()
    with model.block(is_member):
        create(captain, "abc", [task("a", title="Pave the road")])
        for _ in range(3):
            captain.prompt("Some long history. " * 2000)

        assert captain.command("/compact")["kind"] == "success"
        captain.prompt("Where were we?")
        captain.prompt("And now?")

        briefed, after = model.requests(captain.id)[-2:]
        parts = ("You are the captain", "b (role of b)", "Pave the road", "Unread mail: 0")
        assert all(part in briefed.new_text for part in parts)
        assert "Team brief" not in after.new_text
        captain.call("team_delete")
