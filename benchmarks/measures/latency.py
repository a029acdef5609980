"""Times mail in real dsh, from the sender's tool call to the recipient's next model request."""

import statistics
import time
from contextlib import ExitStack

from benchmarks.figure import Figure
from dsh_switchboard.harness.driver import Dsh, eventually
from dsh_switchboard.harness.model import ScriptedModel, ToolCall

ROUNDS = 60
WARM_UP = 5
_SETTLE_SECONDS = 0.15

# This plugin adds two tools to compare with: dsh's bare `followup`, and its own team plugin's send.
BASELINES = """
export const inject = ["tools", "agents"];
export function apply(ctx) {
  const tool = (name, execute) => ctx.tools.register({
    name, execute, description: name, parameters: { type: "object", properties: {} },
    output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
  });
  tool("bare_followup", ({ to, text }) => {
    const content = [{ type: "text", text }];
    ctx.agents.get(to).followup({ id: text, role: "user", content, source: { kind: "bare" } });
    return "{}";
  });
  tool("own_team_send", async ({ to, text }, { agent, signal }) => {
    const content = [{ type: "text", text }];
    await ctx.get("agentTeams").sendMessage(agent, { target: to, content, signal });
    return "{}";
  });
}
"""
OWN_TEAM_PLUGIN = [
    {"id": "agent-team", "name": "@deepseek-ai/dsh-experimental-agent-team"},
    {"id": "tool-agent-team", "name": "@deepseek-ai/dsh-experimental-tool-agent-team"},
]


def _time(model, sender, call, text):
    """Have the sender make a call, and return the milliseconds until its text reaches a model."""
    asked = []

    def ask(request):
        if "Send" in request.inputs and not asked:
            asked.append(time.perf_counter())
            return call
        return None

    model.script(sender.id, ask)
    sender.prompt("Send", wait=False)
    # Polling for the request would take the processor from what is being timed.
    time.sleep(0.3)
    arrived = model.wait_for(lambda r: r.session_id != sender.id and text in r.new_text).at
    sender.wait_idle()
    time.sleep(_SETTLE_SECONDS)
    model.reset()
    return (arrived - asked[0]) * 1000


def _medians(model, ways):
    """Return the median time of each way of sending.

    The ways take turns, so that each meets the same load and the same length of history.
    """
    times = {name: [] for name in ways}
    for n in range(ROUNDS + WARM_UP):
        for name, (sender, tool, arguments) in ways.items():
            text = f"<{name} {n}>"
            times[name].append(_time(model, sender, ToolCall(tool, text=text, **arguments), text))
    return {name: statistics.median(each[WARM_UP:]) for name, each in times.items()}


def _ratio(name, times, way, baseline, label, at_most):
    against = f"{times[way]:.1f} ms, against {times[baseline]:.1f} ms for {label}"
    return Figure(name, times[way] / times[baseline], "x", against, at_most=at_most)


def measure(scratch):
    (scratch / "baselines.mjs").write_text(BASELINES)
    rows = [{"id": "baselines", "name": str(scratch / "baselines.mjs")}]
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        near, far = (
            stack.enter_context(
                Dsh(model, scratch / "home", scratch / name, [{"insert": rows + more}])
            )
            for name, more in (("near", []), ("far", OWN_TEAM_PLUGIN))
        )
        times = _medians(
            model,
            {
                "bare": (near.session(), "bare_followup", {"to": near.session().id}),
                "near": (near.session(), "session_send", {"targetSessionId": near.session().id}),
                "far": (near.session(), "session_send", {"targetSessionId": far.session().id}),
            },
        )
        yield _ratio(
            "Send to the recipient's model request",
            times,
            "near",
            "bare",
            "a bare `followup`",
            1.15,
        )
        yield _ratio(
            "The same across two processes", times, "far", "bare", "a bare `followup`", 1.5
        )

        ours = far.session()
        theirs = far.session()
        ours.call(
            "team_create", name="T", members=[{"memberId": "a", "role": "r", "prompt": "Rest"}]
        )
        theirs.call("spawn_teammate", name="a", description="r", prompt="Rest")

        def are_all_idle():
            sessions = far.api("session/list", {"_request": {}})["items"]
            return not any(session["running"] for session in sessions)

        eventually(are_all_idle)
        times = _medians(
            model,
            {
                "ours": (ours, "team_send_message", {"to": "a"}),
                "theirs": (theirs, "own_team_send", {"to": "a"}),
            },
        )
        yield _ratio(
            "Send to an unloaded team member", times, "ours", "theirs", "dsh's own team plugin", 1
        )
