"""The `peers` fixture: `await peers.join("web")` is an MCP peer on the store of `world`."""

from contextlib import closing

import anyio
import pytest

from dsh_switchboard import app
from dsh_switchboard.services.peers import name_lock, names
from dsh_switchboard.services.peers.peer import Peer


class PeerActor:
    """A peer with a hub of its own and no dsh: the MCP server without its transport."""

    def __init__(self, world, name, cwd, settings):
        self.world, self.name, self.cwd, self.settings = world, name, cwd, settings
        self.hub = None
        self.state = None
        """The `peer` key of the last receipt: id, unread and evidence."""

    async def run(self, task_status):
        settings = self.world.make_settings(**self.settings)
        self._stop, self._stopped = anyio.Event(), anyio.Event()
        async with app.open_hub(settings) as hub, app.serving(hub):
            with closing(await name_lock.named(hub, names.chosen(self.name), self.cwd)) as lock:
                self._peer = Peer(hub, app.dispatcher(settings), lock)
                self.hub, self.id = hub, lock.id
                task_status.started()
                await self._stop.wait()
        self._stopped.set()

    async def call(self, tool, /, **arguments):
        """The receipt as a session would get it. What a peer gets besides is in `state`."""
        receipt = await self._peer.call(tool, arguments)
        self.state = receipt.pop("peer", None)
        return receipt

    async def mail(self, wait_seconds=0):
        """Take the unread mail, and return its texts."""
        mailbox = await self.call("mailbox_check", waitSeconds=wait_seconds)
        return [message["text"] for message in mailbox["messages"]]

    async def leave(self):
        if self.hub:
            self.hub = None
            self._stop.set()
            await self._stopped.wait()


class Peers:
    def __init__(self, world):
        self.world, self.joined = world, []

    async def join(self, name, *, project="shop", machine="here", **settings):
        """A live peer in the directory `world.root / project`."""
        cwd = self.world.root / project
        cwd.mkdir(parents=True, exist_ok=True)
        peer = PeerActor(self.world, name, str(cwd), {"machine": machine, **settings})
        await self.world.tasks.start(peer.run)
        self.joined.append(peer)
        await self.settle()
        return peer

    async def settle(self):
        """`world.settle()`, for the peers' processes too."""
        await self.world.settle()
        while True:
            hubs = [each.hub for each in (*self.world.nodes, *self.joined) if each.hub]
            seen = [hub.store._seen for hub in hubs]
            for hub in hubs:
                await hub.store.catch_up()
            await self.world._quiet(hubs)
            if seen == [hub.store._seen for hub in hubs]:
                return


@pytest.fixture
async def peers(world):
    opened = Peers(world)
    yield opened
    for peer in opened.joined:
        await peer.leave()
