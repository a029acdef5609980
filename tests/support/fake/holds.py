"""The `holds` facet. A session that the test steps while it is held stays parked."""

from itertools import count

from dsh_switchboard.host.holds import (
    Charge,
    CutOff,
    HoldsChanged,
    Orders,
    Report,
    Stopped,
    TurnCapsChanged,
)


class FakeHolds:
    def __init__(self, dsh):
        self.dsh = dsh
        self.given, self.charges, self.cut_off = Orders(), [], []
        self.finishing = {}  # By session id: "request" or "tool".
        self.passes = {}  # By session id: the holds that its present turn may pass.
        self.carried = {}  # By session id: the caps that mail carried into its latest turn.
        self.in_turn = set()
        self._serials = count(1)

    def _lineage(self, session_id):
        parent = self.dsh.stored[session_id].parent
        return [session_id, *(self._lineage(parent) if parent else ())]

    def _caps_of(self, session_id):
        return self.carried.get(session_id, []) if session_id in self.in_turn else []

    def enter(self, session):
        """A step is about to read the session's inbox."""
        is_new = session.id not in self.in_turn
        starters = [it for it in session.inbox if it.wakes and (it.gives_work or is_new)]
        if starters or is_new:
            self._put(session.id, sorted({cap for letter in starters for cap in letter.caps}))
        self.in_turn.add(session.id)

    def _put(self, session_id, caps):
        if caps or self.carried.get(session_id):
            self.carried[session_id] = caps
            self.dsh.emit(TurnCapsChanged(session_id=session_id, caps=caps))

    def _left(self, allowance):
        spent = (
            c.tokens.total
            for c in self.charges
            if set(c.lineage) & set(allowance.sessions) or allowance.cap_id in c.caps
        )
        return allowance.left - sum(spent) * (allowance.unit == "tokens")

    def holding(self, session_id):
        unknown = session_id not in self.given.known
        ids = [halt.id for halt in self.given.halts if unknown or session_id in halt.sessions]
        for each in (each for each in self.given.allowances if each.left is not None):
            covers = each.everyone or set(each.sessions) & set(self._lineage(session_id))
            covers = covers or each.cap_id in self._caps_of(session_id)
            ids += [each.id] if covers and self._left(each) <= 0 else []
        return set(ids) - self.passes.get(session_id, set())

    def is_held(self, session_id):
        return bool(self.holding(session_id))

    def changed(self):
        limits = (each for each in self.given.allowances if each.left is not None)
        if self.given.halts or self.charges or any(self._left(each) <= 0 for each in limits):
            self.dsh.emit(HoldsChanged())

    def spend(self, session_id, tokens, route="scripted/deepseek-flash", **more):
        about = {
            "lineage": self._lineage(session_id),
            "route": route,
            "caps": self._caps_of(session_id),
            **more,
        }
        self.charges.append(Charge(serial=next(self._serials), tokens={"input": tokens}, **about))
        self.changed()

    def let_through(self, session):
        """The person has prompted the session, which takes the place of a parked turn."""
        if holds := self.holding(session.id):
            if session.running:
                self.cut_off.append(CutOff(serial=next(self._serials), session_id=session.id))
            self.passes[session.id] = self.passes.get(session.id, set()) | holds
            self.changed()

    async def apply(self, orders):
        self.given = orders
        self.charges = [each for each in self.charges if each.serial > orders.saved]
        self.cut_off = [each for each in self.cut_off if each.serial > orders.saved]
        stopped = [
            Stopped(
                session_id=each.id,
                finishing=self.finishing.get(each.id),
                caps=self._caps_of(each.id),
            )
            for each in self.dsh.stored.values()
            if each.host is self.dsh and each.running and self.is_held(each.id)
        ]
        return Report(stopped=stopped, charges=self.charges, cut_off=self.cut_off)

    async def orders(self):
        return self.given

    async def turn_caps(self):
        return self.carried

    async def put_turn_under(self, session_id, caps):
        self._put(session_id, caps)
