"""Measures how soon a halt is confirmed, and what the shim's gate costs a request, in real dsh."""

import json
import statistics
import time
from contextlib import ExitStack
from functools import partial

from anyio.from_thread import start_blocking_portal

from benchmarks.figure import Figure
from dsh_switchboard import app
from dsh_switchboard.admin import controls
from dsh_switchboard.core.launcher import SHIM
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.harness.driver import Dsh, eventually
from dsh_switchboard.harness.model import ScriptedModel, ToolCall
from dsh_switchboard.services.hub import Call

SESSIONS = 50
HOSTS = 3
HALTS = 10
REPLY_SECONDS = 2

# This plugin's tool times a private gate, by taking a real session through it 1,000 times while
# many holds on other sessions are in force.
TIMER = """
import { Gate } from GATE;
import { createHost } from HOST;
import { Orders } from ORDERS;
export const inject = ["tools", "agents"];
export function apply(ctx) {
  const many = (count, make) => Array.from({ length: count }, (_, n) => make(`s${n}`));
  const order = (id) => ({ id, sessions: [id], points: ["step", "request", "tool"], left: 1e15 });
  async function execute(_, { agent, signal }) {
    const hooks = {};
    const host = createHost({ agents: ctx.agents, on: (name, hook) => { hooks[name] = hook; } });
    const known = [agent.id, ...many(1000, String)];
    const allowances = [order(agent.id), ...many(200, order)];
    new Gate(host, new Orders({ halts: many(20, order), known, allowances, saved: 0 }), () => {})
      .listen();
    const chunks = [...many(500, () => ({})), { type: "usage", usage: { inputTokens: 1 } }];
    const began = performance.now();
    for (let n = 0; n < 1000; n++) {
      await hooks["agent/pre-step"]({ agent, signal, messages: [], step: 2 }, () => {});
      for await (const _ of hooks["llm/stream"]({ sessionId: agent.id, signal }, () => chunks));
      await hooks["tools/pre-execute"]({ agent, signal }, () => {});
      await hooks["tools/execute"]({ agent }, () => {});
    }
    return JSON.stringify({ ms: (performance.now() - began) / 1000 });
  }
  ctx.tools.register({
    name: "time_gate", execute, description: "", parameters: { type: "object", properties: {} },
    output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
  });
}
"""


def _timer_row(scratch):
    text = TIMER
    for name in ("gate", "host", "orders"):
        text = text.replace(name.upper(), json.dumps((SHIM / f"{name}.mjs").as_uri()))
    (scratch / "timer.mjs").write_text(text)
    return {"insert": [{"id": "timer", "name": str(scratch / "timer.mjs")}]}


def _work(request):
    """Answer as a model that never stops working, after a delay that varies between requests."""
    time.sleep(REPLY_SECONDS * (0.5 + request.at * 1000 % 1))
    return ToolCall("session_find", query=str(request.at))


def measure(scratch):
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        rows = [_timer_row(scratch)]
        hosts = [
            stack.enter_context(Dsh(model, scratch / "home", scratch / f"dsh-{n}", rows))
            for n in range(HOSTS)
        ]
        gate_ms = hosts[0].session().call("time_gate")["ms"]
        yield Figure("The gate, for a step with a 500-chunk reply", gate_ms, "ms", at_most=1)

        portal = stack.enter_context(start_blocking_portal())
        hub = app.open_hub(Settings(home=scratch / "home"))
        person = Call(stack.enter_context(portal.wrap_async_context_manager(hub)))
        model.script(lambda request: True, _work)
        for session in [hosts[n % HOSTS].session() for n in range(SESSIONS)]:
            session.prompt("Work", wait=False)
        times = []
        for _ in range(HALTS):
            model.forget_requests()
            eventually(lambda: len({each.session_id for each in model.requests()}) == SESSIONS)
            time.sleep(REPLY_SECONDS)
            began = time.perf_counter()
            portal.call(partial(controls.set_state, person, "paused", "all", halt=True))
            times.append((time.perf_counter() - began) * 1000)
            portal.call(controls.set_state, person, "active", "all")
        name = f"Confirming a halt of {SESSIONS} working sessions in {HOSTS} processes, at worst"
        yield Figure(name, max(times), "ms", f"median {statistics.median(times):.0f} ms", 1000)
