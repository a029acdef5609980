"""The scripted model and the host driver, on which the demo and every real-dsh test stand."""

import pytest

from dsh_switchboard.harness.driver import DshError, eventually
from dsh_switchboard.harness.model import HttpFailure, Reply, ToolCall


def test_call_runs_a_tool_and_leaves_the_script_alone(dsh, model):
    session = dsh.session(title="Reader")
    (session.cwd / "note.txt").write_text("你好", encoding="utf-8")
    model.script(session.id, lambda request: HttpFailure())

    assert "你好" in session.call("read", file_path="note.txt")["text"]
    assert "你好" in session.start_call("read", file_path="note.txt").result(60)["text"]

    session.wait_idle()
    assert [end["data"]["reason"]["kind"] for end in session.events("turn/end")] == [
        "completed",
        "completed",
    ]
    assert session.projections()["title"] == "Reader"


def test_script_sees_inputs_and_results_and_reports_usage(dsh, model):
    session = dsh.session()
    model.script(
        session.id,
        lambda request: (
            Reply("Seen.", input_tokens=70, output_tokens=8, cached_tokens=30)
            if request.results
            else [ToolCall("glob", pattern="*"), ToolCall("glob", pattern="*.md")]
        ),
    )

    session.prompt("Look around")

    first, second = model.requests(session.id)
    assert (first.provider, first.model, first.effort) == ("scripted", "deepseek-flash", None)
    assert (first.inputs, second.inputs, len(second.results)) == (["Look around"], [], 2)
    assert "glob" in first.tools
    usage = session.events("assistant/message")[-1]["data"]["usage"]
    assert (usage["inputTokens"], usage["outputTokens"], usage["cacheReadTokens"]) == (70, 8, 30)


def test_subagent_requests_carry_their_own_session(dsh, model):
    parent = dsh.session()

    parent.call("subagent", description="Count", prompt="Count the sheep")

    request = model.wait_for(lambda request: request.new_text.startswith("Count the sheep"))
    child = dsh.open(request.session_id, parent.id)
    assert child.id != parent.id
    assert child.history()[0].startswith("Count the sheep")
    assert "text" in child.call("glob", pattern="*")


def test_held_turn_can_be_stopped(dsh, model):
    session = dsh.session()
    with model.block(session.id) as hold:
        call = session.start_call("glob", pattern="*")
        hold.wait()
        session.cancel()
        with pytest.raises(DshError, match="aborted"):
            call.result(60)


def test_approvals_and_questions_can_be_answered(dsh):
    session = dsh.session()
    session.set_permission("read-only")

    write = session.start_call(
        "write",
        file_path="a.txt",
        content="yes",
        sandbox_permissions="workspace-write",
        justification="To test",
    )
    dsh.approval(session.id).allow()
    write.result(60)
    question = {"id": "q", "question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]}
    asked = session.start_call("ask_user_question", questions=[question])
    dsh.question(session.id).choose("Blue")

    assert (session.cwd / "a.txt").read_text() == "yes"
    assert "Blue" in str(asked.result(60))
    assert dsh.dialogs(session.id) == []


def test_sessions_and_a_saved_default_model_outlive_a_kill(new_dsh, model):
    host = new_dsh()
    session = host.session()
    session.select_model("deepseek-pro", provider="other", effort="high")
    session.prompt("Remember me")
    eventually(lambda: "other" in (host.dsh_home / "profiles/web/cordis.patch.yml").read_text())

    host.kill()
    host.restart()

    assert "Remember me" in session.history()
    assert not session.summary()["agentAvailable"]
    assert session.load().summary()["agentAvailable"]
    fresh = host.session()
    fresh.prompt("Hello")
    request = model.wait_for(fresh.id)
    assert (request.provider, request.model, request.effort) == ("other", "deepseek-pro", "high")


def test_shell_runs_in_the_sandbox(dsh, bubblewrap, scratch):
    session = dsh.session()

    session.call("bash", command=f"touch inside '{scratch}/outside'", description="Touch")

    assert (session.cwd / "inside").exists()
    assert not (scratch / "outside").exists()
