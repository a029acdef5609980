"""A hub in the test's own process, beside real dsh and the real clients, for calling drivers."""

import shutil
import uuid
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import anyio
import psutil
import pytest

from dsh_switchboard import app
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.host.agents import Confinement, NewAgent, Rights, Toolset
from dsh_switchboard.host.logs import ConversationOpened, LinesAdded
from dsh_switchboard.host.models import Route
from dsh_switchboard.host.proxy import host_over
from dsh_switchboard.host.sessions import Connected, StepEnded, TurnEnded
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.agents import drivers, dsh
from dsh_switchboard.services.agents.clients.hosting import Clients
from dsh_switchboard.services.holds import confirmation, enforcing, pauses
from dsh_switchboard.services.mail import carry_on, posting
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.services.sessions import processes
from tests.support.launched import MODELS, inherited_logins, set_up_user
from tests.support.relay import offer_nothing, relayed
from tests.support.repositories import Repository


async def until(found, seconds=60):
    """Wait, without blocking the hub, until a function returns something true."""
    with anyio.fail_after(seconds):
        while not (value := found()):
            await anyio.sleep(0.01)
    return value


class Agent:
    """One agent in a repository of its own. Its model gives the answers in `script`, in order."""

    def __init__(self, stage, kind):
        self.stage, self.hub, self.kind, self.id = stage, stage.hub, kind, str(uuid.uuid4())
        self.word, self.script = f"agent-{self.id[:8]}", []
        self.copy = Repository(stage.root / self.word)
        self.copy.commit("Start", {"price": "1\n"})
        self.path, self.cache = self.copy.path, stage.root / f"{self.word}-cache"
        self.cache.mkdir()
        provider, model = MODELS[kind].split("/")
        route = Route(provider=provider, model=model)
        self.rights = Rights(route=route, preset="standard", sandbox="workspace-write")
        self.driver = drivers.for_route(self.hub, route, parent=None)
        stage.model.script(self.is_own, lambda _: self.script.pop(0) if self.script else None)

    def is_own(self, request):
        return f"for {self.word}" in request.text

    @property
    def requests(self):
        return self.stage.model.requests(self.is_own)

    def events(self, kind):
        return [
            each
            for each in self.stage.events
            if isinstance(each, kind) and each.session_id == self.id
        ]

    async def start(self, sandbox="workspace-write", **more):
        confinement = Confinement(
            root=str(self.path),
            directory=str(self.path),
            writable=[str(self.cache)],
            readable=[],
            env={"AGENT_WORD": self.word},
        )
        tools = Toolset(allowed=[*dsh.EDITING_TOOLS, "subagent"], ending=[])
        rights = self.rights.model_copy(update={"sandbox": sandbox})
        new = NewAgent(
            id=self.id,
            label=self.word,
            prompt="",
            waits=True,
            rights=rights,
            confinement=confinement,
            tools=tools,
        )
        await self.driver.start(new.model_copy(update=more))
        self.stage.started.append(self)
        return self

    async def mail(self, text="Work"):
        await self.hub.store.write(
            lambda tx: posting.notify(tx, self.id, f"{text} for {self.word}", wakes=True)
        )

    async def ended(self, turns=1):
        await until(lambda: len(self.events(TurnEnded)) >= turns)
        await self.hub.events.caught_up()
        return self.events(TurnEnded)[turns - 1]

    async def turn(self, *script, text="Work"):
        """Have it take one more turn, and return how that has ended."""
        self.script += script
        before = len(self.events(TurnEnded))
        await self.mail(text)
        return await self.ended(before + 1)

    @property
    def results(self):
        """The text of each tool's result that its model has been sent, in order."""
        messages = self.requests[-1].body["messages"]
        return [each["content"] for each in messages if each["role"] == "tool"]

    def commands(self, name):
        everyone = psutil.process_iter(["environ", "name", "status"])
        return [
            each
            for each in everyone
            if (each.info["environ"] or {}).get("AGENT_WORD") == self.word
            and each.info["name"] == name
            and each.info["status"] != psutil.STATUS_ZOMBIE
        ]

    async def spent(self):
        await enforcing.sync(self.hub)
        await self.hub.events.caught_up()
        return await self.hub.store.read(lambda tx: totals.total(tx, session=self.id))

    async def halt(self):
        """Halt it, and return what the halt is confirmed to have done."""

        def put(tx):
            halt = pauses.Pause("session", self.id, PERSON, tx.now, PERSON, None, tx.now)
            enforcing.put(tx, halt, PERSON)
            return halt

        return await confirmation.wait(self.hub.store, await self.hub.store.write(put), 30)

    async def lift_halt(self):
        def lift(tx):
            pauses.remove(tx, "session", self.id)
            carry_on.release(tx)

        await self.hub.store.write(lift)

    async def cap(self, tokens):
        def put(tx):
            spent = totals.total(tx, session=self.id).tokens
            about = {"scope": "session", "key": self.id, "name": self.word, "unit": "tokens"}
            caps.put(tx, caps.Cap(**about, limit=tokens, since=0, tokens=spent))

        await self.hub.store.write(put)
        await enforcing.sync(self.hub)


class Stage:
    def __init__(self, hub, model, root):
        self.hub, self.model, self.root = hub, model, root
        self.user, self.events, self.started = root / "user", [], []
        for kind in (TurnEnded, StepEnded, LinesAdded, ConversationOpened):
            hub.events.on(kind, self._note)

    async def _note(self, event):
        self.events.append(event)

    def agent(self, kind):
        return Agent(self, kind)

    async def clear(self):
        while self.started:
            agent = self.started.pop()
            await agent.driver.stop([agent.id])
            await agent.lift_halt()


@asynccontextmanager
async def staged(model, bridge, root, empty_store):
    home, hello, early = root / "home", {}, []
    home.mkdir(parents=True)
    shutil.copy(empty_store, home)
    publish = [early.append]

    async def answer(method, parameters):
        if method == "hello":
            hello.update(parameters)
        return await offer_nothing(method, parameters)

    def hear(name, fields):
        publish[0](Event.by_name[name].model_validate(fields))

    async with AsyncExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in inherited_logins():
            patch.delenv(name)
        for name, value in set_up_user(root / "user", bridge, root).items():
            patch.setenv(name, value)
        patch.setenv("DSH_RUN_DIRECTORY", str(root))
        relay = relayed(model, home, answer=answer, hear=hear, facets=lambda call: call)
        _dsh, transport = await stack.enter_async_context(relay)
        settings = load_settings(home)
        about = (hello[key] for key in ("processId", "pid", "home", "profile"))
        process = processes.local(settings, *about)
        clients = Clients(transport, Path(process.home))
        hub = await stack.enter_async_context(
            app.open_hub(settings, host_over(clients.call), process)
        )
        hub.add(clients)
        await stack.enter_async_context(app.serving(hub))
        await stack.enter_async_context(clients.serving(hub, Dispatcher([])))
        publish[0] = hub.events.publish
        for event in (Connected(), *early):
            hub.events.publish(event)
        await hub.events.caught_up()
        yield Stage(hub, model, root)
