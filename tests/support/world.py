"""The `world` fixture: the real dispatcher and store, with fake hosts. Sessions act when told."""

import inspect
import json
import os
import shutil
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest

from dsh_switchboard import app
from dsh_switchboard.core import clock
from dsh_switchboard.core.ids import new_id
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.mail import MailDropped, MailRead
from dsh_switchboard.host.proxy import host_over
from dsh_switchboard.host.sessions import (
    Connected,
    DirectoryChanged,
    HostStarted,
    PersonPrompted,
    TurnEnded,
)
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store.tables.processes import processes as process_rows
from dsh_switchboard.store.transaction import Transaction
from tests.support.fake.dsh import FakeDsh
from tests.support.fake.sessions import FakeSession

DEADLINE_SECONDS = 60


class Node:
    """One dsh process: a fake host (`dsh`) and the `hub` of its sidecar."""

    def __init__(self, world, home, machine, settings):
        self.world, self.home, self.machine, self.settings = world, home, machine, settings
        self.hub = None

    async def start(self):
        self.dsh = FakeDsh(self.world.homes.setdefault((self.machine, self.home), {}))
        self.dsh.node = self
        settings = self.world.make_settings(machine=self.machine)
        self.process = processes.local(settings, new_id("p"), os.getpid(), self.home, "web")
        await self.start_sidecar()
        return self

    async def start_sidecar(self):
        await self.world.tasks.start(self._run)
        self.dsh.emit = self.hub.events.publish
        self.dsh.emit(Connected())
        self.dsh.emit(HostStarted(version="fake", services=[]))
        await self.world.settle()

    async def _run(self, task_status):
        settings = self.world.make_settings(machine=self.machine, **self.settings)
        self.dispatcher = app.dispatcher(settings)
        self._stop, self._stopped = anyio.Event(), anyio.Event()
        host = host_over(self.dsh.transport)
        async with app.open_hub(settings, host, self.process) as self.hub, app.serving(self.hub):
            task_status.started()
            await self._stop.wait()
        self._stopped.set()

    async def stop_sidecar(self):
        """The host lives on, and its events are lost meanwhile."""
        if self.hub:
            self.dsh.emit, self.hub = (lambda event: None), None
            self._stop.set()
            await self._stopped.wait()

    async def stop(self):
        """End the host with no warning: inboxes are lost, logs stay."""
        await self.stop_sidecar()
        for session in self.dsh.stored.values():
            if session.host is self.dsh:
                self.dsh.unload(session)

    async def restart(self):
        await self.stop()
        await self.start()


class Actor:
    """A session that the test plays. `state` is its `FakeSession`."""

    def __init__(self, world, state, node):
        self.world, self.state, self.id, self._node = world, state, state.id, node

    @property
    def node(self):
        return self.state.host.node if self.state.host else self._node

    @property
    def inbox(self):
        """The text of mail that the host holds and the session has not read."""
        return [letter.text for letter in self.state.inbox]

    @property
    def history(self):
        return [e["data"]["text"] for e in self.state.log if e["type"] == "user/message"]

    def as_call(self, tool=""):
        role = "subagent" if self.state.parent else "session"
        hub, state = self.node.hub, self.state
        directory = state.directory or state.cwd
        return Call(hub, self.id, role, directory, tool, new_id("call"), state.work, state.cwd)

    async def call(self, tool, /, **arguments):
        """Call a tool, and log its result as the host does."""
        text = await self.dispatch(tool, arguments)
        self.state.append("tool/result", text)
        receipt = json.loads(text)
        if "batch" in receipt:
            self._mark_read([receipt["batch"]])
        return receipt

    async def dispatch(self, tool, arguments):
        """Call a tool whose result never reaches the log."""
        dispatcher = self.node.dispatcher
        if tool in dispatcher.tools and not dispatcher.is_chatter(tool, arguments):
            self.work()
        await self.node.hub.events.caught_up()
        call = self.as_call(tool)
        return await dispatcher.dispatch(tool, call, call.role, arguments)

    def work(self):
        """Do something other than talk."""
        self.state.work += 1

    def _mark_read(self, handles):
        self.state.read.update(handles)
        self.state.read_in_turn += handles
        self.state.in_transit.difference_update(handles)
        self.node.dsh.emit(MailRead(session_id=self.id, handles=handles))

    async def step(self):
        """Take a step: read the inbox and return its texts. Under a hold the turn parks instead."""
        await self.world.settle()
        self.node.dsh.set_running(self.state, True)
        self.node.dsh.holds.enter(self.state)
        if self.node.dsh.holds.is_held(self.id):
            await self.world.settle()
            return []
        letters, self.state.inbox = self.state.inbox, []
        for letter in letters:
            self.state.append("user/message", letter.text)
        self._mark_read([letter.id for letter in letters])
        await self.world.settle()
        return [letter.text for letter in letters]

    async def end_turn(self, outcome="completed", **details):
        """Go idle. As in dsh, an idle subagent with an empty inbox is unloaded."""
        dsh, state = self.node.dsh, self.state
        dsh.holds.passes.pop(self.id, None)
        dsh.holds.in_turn.discard(self.id)
        dsh.holds.changed()
        details.setdefault("read", state.read_in_turn)
        state.read_in_turn = []
        dsh.emit(TurnEnded(session_id=self.id, outcome=outcome, **details))
        if outcome != "completed":
            fate = "missing" if outcome in ("aborted", "blocked") else "stopped"
            state.dropped |= {letter.id: fate for letter in state.inbox}
            state.inbox = []
        if outcome != "completed" or state.in_transit:
            state.in_transit.clear()
            dsh.emit(MailDropped(session_id=self.id))
        dsh.set_running(state, any(letter.wakes for letter in state.inbox))
        if state.parent and not state.inbox:
            dsh.unload(state)
        await self.world.settle()

    async def turn(self):
        """Read the inbox and go idle."""
        texts = await self.step()
        if self.state.running and not self.node.dsh.holds.is_held(self.id):
            await self.end_turn()
        return texts

    async def prompt(self):
        """A person types in this session."""
        self.work()
        self.node.dsh.holds.let_through(self.state)
        self.node.dsh.emit(PersonPrompted(session_id=self.id))
        await self.world.settle()

    async def move_to(self, directory):
        """As dsh's `working_directory` tool does."""
        self.state.directory = str(directory)
        self.node.dsh.emit(DirectoryChanged(session_id=self.id, directory=str(directory)))
        await self.world.settle()

    async def unload(self):
        self.node.dsh.unload(self.state)
        await self.world.settle()

    async def load(self, node=None):
        (node or self._node).dsh.load(self.state)
        await self.world.settle()


class World:
    def __init__(self, root, tasks, database_url):
        self.root, self.tasks, self.database_url = root, tasks, database_url
        self.home = root / "home"
        self.home.mkdir(exist_ok=True)
        self.homes, self.nodes, self.settings = {}, [], {}

    def make_settings(self, **overrides):
        defaults = {"tools": {"disabled": []}, "approval": {"wait_seconds": 0}}
        values = defaults | self.settings | overrides
        return Settings(home=self.home, db=self.database_url, **values)

    async def configure(self, **settings):
        """Change settings, given as in config.toml, and restart every sidecar."""
        self.settings |= settings
        for node in self.nodes:
            await node.stop_sidecar()
            await node.start_sidecar()

    async def add_node(self, home="dsh", machine="here", **settings):
        """Another dsh process on this store."""
        node = Node(self, str(self.root / home), machine, settings)
        self.nodes.append(node)
        return await node.start()

    @property
    def node(self):
        return self.nodes[0]

    @property
    def dsh(self):
        return self.node.dsh

    @property
    def hub(self):
        return self.node.hub

    @property
    def store(self):
        return self.hub.store

    @property
    def person(self):
        """The person's `Call`, as the command line and the board make it."""
        return Call(self.hub)

    async def as_person(self, tool, /, **arguments):
        call = Call(self.hub, tool=tool)
        return json.loads(await self.node.dispatcher.dispatch(tool, call, "person", arguments))

    async def session(self, title=None, *, project="shop", parent=None, domain=None, node=None):
        """A loaded, idle session, in the directory `root / project`."""
        node = node or (parent.node if parent else self.node)
        cwd = Path(parent.state.cwd) if parent else self.root / project
        cwd.mkdir(parents=True, exist_ok=True)
        state = FakeSession(str(cwd), title=title)
        if parent:
            state.id, state.parent = str(uuid.uuid4()), parent.id
        node.dsh.load(state)
        if domain:
            await node.hub.store.write(ownership.set_owner, domain, state.id, None, None)
        await self.settle()
        return Actor(self, state, node)

    def actor(self, session_id):
        """A handle on a session that a tool created."""
        node = next(node for node in self.nodes if session_id in node.dsh.stored)
        return Actor(self, node.dsh.stored[session_id], node)

    async def settle(self):
        """Wait until every process has acted on all that has happened. Timers do not count."""
        with anyio.fail_after(DEADLINE_SECONDS):
            while True:
                hubs = [node.hub for node in self.nodes if node.hub]
                await self._quiet(hubs)
                if len(hubs) < 2:
                    return
                seen = [hub.store._seen for hub in hubs]
                for hub in hubs:
                    await hub.store.catch_up()
                await self._quiet(hubs)
                if seen == [hub.store._seen for hub in hubs]:
                    return

    async def _quiet(self, hubs):
        calm = 0
        while calm < 30:  # Enough turns of the loop for any chain of wake-ups to reach the store.
            busy = any(hub.store.busy or hub.events.busy for hub in hubs)
            calm = 0 if busy else calm + 1
            await anyio.sleep(0.0005 if busy else 0)

    async def eventually(self, probe):
        """Wait for something that a timer or a retry brings about. `probe` may be async."""
        pause = 0.01
        with anyio.fail_after(DEADLINE_SECONDS):
            while True:
                found = probe()
                if inspect.isawaitable(found):
                    found = await found
                if found:
                    return found
                await anyio.sleep(pause)
                pause = min(pause * 1.5, 0.05)


@asynccontextmanager
async def open_world(root, database_url=None, empty_store=None):
    """Start a world with one dsh process. On SQLite it starts from `empty_store`, if given."""
    async with anyio.create_task_group() as tasks:
        world = World(root, tasks, database_url)
        if empty_store and database_url is None:
            shutil.copy(empty_store, world.home)
        await world.add_node()
        try:
            yield world
        finally:
            for node in world.nodes:
                await node.stop_sidecar()
            tasks.cancel_scope.cancel()


@pytest.fixture
async def world(tmp_path, database_url, empty_store):
    async with open_world(tmp_path, database_url, empty_store) as opened:
        yield opened


@pytest.fixture
def pass_time(world, monkeypatch):
    """`await pass_time(ms)` moves this machine's clock and the database's forward.

    With `asleep`, no process has had a heartbeat meanwhile.
    """
    skipped = 0
    machine_now, database_now = clock.now_ms, Transaction.now.func

    monkeypatch.setattr(clock, "now_ms", lambda: machine_now() + skipped)
    if world.database_url:
        monkeypatch.setattr(Transaction.now, "func", lambda tx: database_now(tx) + skipped)

    def keep_beating(tx, ms):
        ids = [node.process.id for node in world.nodes if node.hub]
        rows = process_rows.update().where(process_rows.c.id.in_(ids))
        tx.execute(rows.values(heartbeat_at=tx.now + ms))

    async def skip(ms, asleep=False):
        nonlocal skipped
        if world.hub and not asleep:
            await world.store.write(keep_beating, ms)
        skipped += ms

    return skip
