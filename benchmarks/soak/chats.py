"""Kills hosts, sidecars and the database during mail, halts and team work, then audits the logs."""

import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial

from anyio.from_thread import start_blocking_portal

from benchmarks.figure import resident_mb
from benchmarks.postgres import PostgresServer
from dsh_switchboard import app
from dsh_switchboard.admin import controls
from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.harness.chat import parse_receipt, text_of
from dsh_switchboard.harness.driver import Dsh, eventually
from dsh_switchboard.harness.model import ScriptedModel, ToolCall
from dsh_switchboard.services.holds import confirmation, interruptions
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import queue
from tests.support.code import command, write_files
from tests.support.repositories import Repository
from tests.support.teams import diligent_member

KILLS_PER_EPOCH = 10
HALT_EVERY = 3
SENDS_PER_TURN = 11
TASKS = 12
GROWTH_LIMIT_MB = 10
# Each of these is counted in the totals, and any count above zero fails the soak.
FAULTS = (
    "lost",
    "doubled",
    "out of order",
    "past a pause",
    "past a halt",
    "left stopped",
    "tasks not completed once",
    "tasks not landed once",
)


class Soak:
    """Three dsh processes, with a dsh home each, that share one store.

    The first is never killed, so that its memory can be watched.
    """

    def __init__(self, stack, root, seed, postgres, new_host):
        self.chance = random.Random(seed)
        self.totals = Counter()
        self.rounds = 0
        self.root = root
        self.model = stack.enter_context(ScriptedModel())
        self.database = stack.enter_context(PostgresServer()) if postgres else None
        url = self.database.url if self.database else None
        shared = {"DSH_SWITCHBOARD_DB": url or ""}
        self.hosts = [
            stack.enter_context(
                new_host(self.model, root / "home", dsh_home=root / f"dsh-{n}", env=shared)
            )
            for n in range(3)
        ]
        self.portal = stack.enter_context(start_blocking_portal())
        hub = app.open_hub(Settings(home=root / "home", db=url))
        self.person = Call(stack.enter_context(self.portal.wrap_async_context_manager(hub)))

    def read(self, *look, **more):
        return self.portal.call(lambda: self.person.store.read(*look, **more))

    def epoch(self, kills):
        """Start new sessions and a team, run `kills` rounds, and audit the result.

        The sessions are new each time, since every model request carries a session's whole history.
        """
        self.sessions = [host.session() for host in self.hosts]
        self.repository = Repository(self.root / f"shop-{self.rounds}")
        self.repository.commit("Start", {"README": "Shop"})
        self.captain = self.hosts[1].session(self.repository.path)
        self.paused = {}  # When each session that is paused now was paused.
        self.pauses = []  # The session id, start and end of each pause that has ended.
        self.orders = {}  # The tool calls that the model makes for each prompt.
        self.model.script(lambda request: True, self.answer)
        for session in self.sessions:
            session.prompt("Hello")
        members = [{"memberId": name, "role": "worker", "prompt": "Wait"} for name in "abc"]
        tasks = []
        for n in range(TASKS):
            dependencies = [f"t{n}"] if n > 0 else []
            tasks.append(
                {"title": f"Step {n}", "assignee": "abc"[n % 3], "dependencies": dependencies}
            )
        plan = {"members": members, "tasks": tasks, "checks": [command("test -f README")]}
        assert self.captain.call("team_create", name="Soak", isolate=True, **plan)["ok"]
        for _ in range(kills):
            self.round()
        for session in list(self.paused):
            self.toggle_pause(session)
        self.audit()
        self.model.reset()

    def answer(self, request):
        """Answer as the model: a member does its task, and a sender sends what it was
        ordered to.
        """
        if "in the team Soak" in request.text:
            time.sleep(0.4)
            last = request.results[-1] if request.results else {}
            # After an unknown outcome the member reports again, as the error tells it to. If the
            # first report did get through, the second changes nothing.
            is_unsure = last.get("reason") == "store-unavailable" or "text" in last
            if not (is_unsure or diligent_member(request)):
                return None
            task_id = re.findall(r"Task (t\d+) is yours", request.text)[-1]
            report = ToolCall("team_update_task", taskId=task_id, status="completed")
            return [write_files({task_id: "Done"}), report]
        time.sleep(0.03)
        return next((self.orders[text] for text in request.inputs if text in self.orders), None)

    def round(self):
        """Have every session send mail, and kill one process while they do."""
        if self.chance.random() < 0.4:
            self.toggle_pause(self.chance.choice([*self.paused] or self.sessions))
        for sender in self.sessions:
            others = [each.id for each in self.sessions if each is not sender]
            order = f"Send, order {len(self.orders)}"
            self.orders[order] = [
                ToolCall(
                    "session_send", targetSessionId=self.chance.choice(others), text=f"{order}.{n}"
                )
                for n in range(SENDS_PER_TURN)
            ]
            sender.prompt(order, wait=False)
        time.sleep(self.chance.uniform(0.05, 0.8))
        if self.rounds % HALT_EVERY == 0:
            self.kill_in_a_halt()
        else:
            self.kill()
        self.rounds += 1
        for session in (*self.sessions, self.captain):
            session.load()
        for session in self.sessions:
            session.wait_idle()
        self.model.forget_requests()

    def kill(self):
        victims = ["host", "sidecar", "sidecar"]
        if self.database:
            victims.append("database")
        victim = self.chance.choice(victims)
        host = self.chance.choice(self.hosts[1:])
        how = self.chance.choice([signal.SIGKILL, signal.SIGTERM])
        self.totals[f"{victim} kills"] += 1
        if victim == "database":
            self.database.stop(signal.SIGQUIT if how == signal.SIGKILL else signal.SIGINT)
            self.database.start()
        elif victim == "sidecar":
            os.kill(host.sidecar_pid(), how)
        else:
            os.kill(host.pid, how)
            eventually(lambda: not host.running)
            host.start()

    def set_state(self, state, **more):
        """Pause or resume everything. Return None if a sidecar or the database is not back yet."""
        try:
            return self.portal.call(partial(controls.set_state, self.person, state, "all", **more))
        except SwitchboardError:
            return None

    def kill_in_a_halt(self):
        """Halt everything, kill a process and resume, and count the requests that should not be.

        The scripted model's own log says who made a request. No chat is opened until the end, so
        the halted sessions must come back by themselves.
        """
        for session in list(self.paused):
            # A pause would hold back the message that tells a session to carry on.
            self.toggle_pause(session)
        eventually(lambda: self.set_state("paused", halt=True))
        effect = self.read(confirmation.effect_of, "global", "*")
        confirmed = time.perf_counter()
        allowed = Counter(session.id for session, what in effect.finishing if what == "request")
        eventually(lambda: not self.read(confirmation.effect_of, "global", "*").finishing)
        time.sleep(0.5)
        stopped = {id_ for id_, row in self.read(interruptions.everything).items() if row.process}
        self.kill()
        time.sleep(self.chance.uniform(0.5, 1.5))
        made = Counter(r.session_id for r in self.model.requests(lambda r: r.at > confirmed))
        resumed = time.perf_counter()
        eventually(lambda: self.set_state("active"))

        def left_stopped():
            return stopped - {r.session_id for r in self.model.requests(lambda r: r.at > resumed)}

        with suppress(TimeoutError):
            eventually(lambda: not left_stopped())
        self.totals.update({"halts": 1, "turns halted": len(stopped)})
        self.totals["past a halt"] += (made - allowed).total()
        self.totals["left stopped"] += len(left_stopped())

    def toggle_pause(self, session):
        if since := self.paused.pop(session, None):
            self.pauses.append((session.id, since, clock.now_ms()))
        self.portal.call(
            controls.set_state, self.person, "active" if since else "paused", session.id
        )
        if not since:
            self.paused[session] = clock.now_ms()
            self.totals["pauses"] += 1

    def audit(self):
        """Count the faults of this epoch, by comparing the senders' logs with the recipients'."""

        def results(session):
            return (
                parse_receipt(text_of(event["data"]["message"]))
                for event in session.events("tool/result")
            )

        def mail(session):
            events = session.events("user/message")
            return [
                (event["data"]["source"].get("switchboardId"), event["time"]) for event in events
            ]

        eventually(
            lambda: any("All tasks are done" in text for text in self.captain.history()), 180
        )
        for session in self.sessions:
            eventually(lambda id_=session.id: not self.read(queue.unread_count, id_), 120)
        acknowledged = {
            r["messageId"] for each in self.sessions for r in results(each) if r.get("ok")
        }
        arrivals = [(id_, at) for session in self.sessions for id_, at in mail(session) if id_]
        copies = Counter(id_ for id_, _ in arrivals)
        self.totals["acknowledged"] += len(acknowledged)
        self.totals["lost"] += len(acknowledged - copies.keys())
        self.totals["doubled"] += sum(count > 1 for count in copies.values())
        newest = {}
        for id_, at in arrivals:
            message = self.read(queue.get, id_)
            pair = (message.sender, message.recipient)
            self.totals["out of order"] += message.seq < newest.get(pair, 0)
            newest[pair] = message.seq
            self.totals["past a pause"] += any(
                who in pair and since < message.created_at and at < until
                for who, since, until in self.pauses
            )
        told = "\n".join(self.captain.history())
        self.totals["tasks"] += TASKS
        self.totals["tasks not completed once"] += sum(
            told.count(f'"Step {n}" completed') != 1 for n in range(TASKS)
        )
        landed = self.repository.git("log", "--format=%s", "switchboard/soak")
        self.totals["tasks not landed once"] += sum(
            landed.count(f"(t{n + 1})") != 1 for n in range(TASKS)
        )
        self.captain.call("team_delete")


def run(root, *, postgres, kills, messages, seed=1, new_host=Dsh):
    """Run the soak, and return its totals and the names of the promises that were broken."""
    with ExitStack() as stack:
        soak = Soak(stack, root, seed, postgres, new_host)
        memory = []
        done = 0
        while done < kills or soak.totals["acknowledged"] < messages:
            now = min(KILLS_PER_EPOCH, max(kills - done, 1))
            soak.epoch(now)
            done += now
            memory.append(resident_mb(soak.hosts[0].sidecar_pid()))
        damage = soak.read(lambda tx: tx.damage())
    # Caches fill during the first half. After that, memory should stay level.
    growth = round(memory[-1] - memory[len(memory) // 2], 1)
    totals = dict(soak.totals) | {"sidecar MB": round(memory[-1]), "growth MB": growth}
    broken = [name for name in FAULTS if totals[name]] + damage
    if growth > GROWTH_LIMIT_MB:
        broken.append("memory")
    return totals, broken
