"""A state machine over the delivery engine: mail, pauses, handovers, withdrawals and crashes."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD
from tests.support.state_machine import WorldMachine

DOMAIN = "a:docs"
PROJECTS = ["a", "a", "b"]
who = st.integers(0, 2)
places = st.one_of(
    st.sampled_from([("domain", DOMAIN), ("project", "a"), ("project", "b"), ("global", "*")]),
    st.tuples(st.just("session"), who),
)


class Delivery(WorldMachine):
    def __init__(self, new_database, empty_store):
        super().__init__(new_database, empty_store)
        self.do(self.world.configure, approval={"rules": {"force_claim": "allow"}})
        self.actors = [self.do(self.world.session, project=project) for project in PROJECTS]
        self.sent, self.withdrawn, self.paused, self.passed = {}, set(), set(), []
        self.owner = None
        self.watch_hand_overs()
        self.claim(1)

    def live(self, n):
        self.do(self.actors[n].load)
        return self.actors[n]

    def watch_hand_overs(self):
        deliver = self.world.dsh.mail.deliver

        async def watched(session_id, parent_id, earlier, letters):
            to = [actor.id for actor in self.actors].index(session_id)
            self.passed += [each.id for each in letters if self.is_paused(each.id, to)]
            return await deliver(session_id, parent_id, earlier, letters)

        self.world.dsh.mail.deliver = watched

    def is_paused(self, message_id, to):
        if message_id not in self.sent:
            return False  # A notice, or a send that `send` checks for itself.
        return self.blocks(self.sent[message_id]["from"], to, self.sent[message_id]["domain"])

    def blocks(self, sender, to, to_domain):
        doors = {("global", "*")}
        doors |= {
            place for n in (sender, to) for place in (("session", n), ("project", PROJECTS[n]))
        }
        doors |= {("domain", DOMAIN), ("project", "a")} if to_domain else set()
        doors |= {("domain", DOMAIN)} if to == self.owner else set()
        return bool(doors & self.paused)

    @rule(sender=who, to=st.none() | who)
    def send(self, sender, to):
        text, target = f"<{len(self.sent)}>", DOMAIN if to is None else self.actors[to].id
        receipt = self.do(self.live(sender).call, "session_send", targetSessionId=target, text=text)
        if receipt["ok"]:
            self.sent[receipt["messageId"]] = {"from": sender, "domain": to is None, "text": text}
            if self.blocks(sender, self.owner if to is None else to, to is None):
                assert receipt["status"] == "pending"

    @rule(place=places)
    def toggle_pause(self, place):
        scope, key = place
        state = "active" if place in self.paused else "paused"
        self.paused.discard(place)
        key = self.actors[key].id if scope == "session" else key
        receipt = self.do(
            self.world.as_person,
            "set_domain_state",
            state=state,
            scope=scope,
            domain=key,
            confirm=True,
        )
        if receipt.get("state") == "paused":
            self.paused.add(place)

    @precondition(lambda self: self.sent)
    @rule(data=st.data())
    def withdraw(self, data):
        message_id = list(self.sent)[data.draw(st.integers(0, len(self.sent) - 1))]
        if self.do(self.world.as_person, "withdraw_domain_message", id=message_id)["ok"]:
            self.withdrawn.add(message_id)

    @rule(n=who)
    def claim(self, n):
        actor = self.live(n)
        self.owner = n
        assert self.do(actor.call, "claim_domain", domain=DOMAIN, force=True)["ok"]

    @rule()
    def release(self):
        self.owner = None
        self.do(self.world.as_person, "release_domain", domain=DOMAIN)

    @rule(n=who, outcome=st.sampled_from(["completed", "stopped", "error"]), reads=st.booleans())
    def take_a_turn(self, n, outcome, reads):
        actor = self.live(n)
        if reads:
            self.do(actor.step)
        self.do(actor.end_turn, outcome)

    @rule(n=who, reply_lost=st.booleans())
    def check_mailbox(self, n, reply_lost):
        actor = self.live(n)
        if reply_lost:
            self.do(actor.dispatch, "mailbox_check", {})
        else:
            taken = self.do(actor.call, "mailbox_check")["messages"]
            self.passed += [each["id"] for each in taken if self.is_paused(each["id"], n)]
        self.do(actor.end_turn)

    @rule(n=who)
    def unload(self, n):
        self.do(self.actors[n].unload)

    @rule()
    def kill_the_host(self):
        self.do(self.world.node.restart)
        self.watch_hand_overs()

    @rule()
    def kill_the_sidecar(self):
        self.do(self.world.configure)

    def copies(self, message_id):
        text = self.sent[message_id]["text"]
        return sum(text in e["data"]["text"] for actor in self.actors for e in actor.state.log)

    @invariant()
    def nothing_passes_a_pause_or_arrives_twice(self):
        assert self.passed == []
        assert all(self.copies(message_id) <= 1 for message_id in self.sent)

    def teardown(self):
        with self.stack:
            for place in sorted(self.paused, key=str):
                self.toggle_pause(place)
            for n in (0, 1, 2, 0, 1, 2):
                self.take_a_turn(n, "completed", reads=True)
            stored = {id_: self.do(self.world.store.read, queue.get, id_) for id_ in self.sent}
            for message_id, message in stored.items():
                assert message.status not in UNREAD
                assert (message.status == "withdrawn") == (message_id in self.withdrawn)
                assert self.copies(message_id) == (message.status == "read")
                assert message.status != "failed" or message.reason == "domain-released"
            assert self.do(self.world.store.read, queue.unread_counts) == {}


@pytest.mark.slow_on_server
def test_mail_arrives_once_and_passes_no_pause_whatever_the_order_of_events(run_machine):
    run_machine(Delivery, settings(max_examples=15, stateful_step_count=25))
