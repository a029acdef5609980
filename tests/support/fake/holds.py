"""The `holds` facet. A session that the test steps while it is held stays parked."""

from itertools import count

from dsh_switchboard.host.holds import Charge, CutOff, HoldsChanged, Orders, Report, Stopped


class FakeHolds:
    def __init__(self, dsh):
        self.dsh = dsh
        self.given, self.charges, self.cut_off = Orders(), [], []
        self.finishing = {}  # By session id: "request" or "tool".
        self.passes = {}  # By session id: the holds that its present turn may pass.
        self._serials = count(1)

    def _lineage(self, session_id):
        parent = self.dsh.stored[session_id].parent
        return [session_id, *(self._lineage(parent) if parent else ())]

    def _left(self, allowance):
        return allowance.tokens - sum(c.tokens for c in self.charges if c.allowance == allowance.id)

    def holding(self, session_id):
        unknown = session_id not in self.given.known
        ids = [halt.id for halt in self.given.halts if unknown or session_id in halt.sessions]
        for each in self.given.allowances:
            covers = set(each.sessions) & set(self._lineage(session_id))
            ids += [each.id] if covers and each.tokens is not None and self._left(each) <= 0 else []
        return set(ids) - self.passes.get(session_id, set())

    def is_held(self, session_id):
        return bool(self.holding(session_id))

    def changed(self):
        if self.given.halts or self.given.allowances:
            self.dsh.emit(HoldsChanged())

    def spend(self, session_id, tokens):
        for each in self.given.allowances:
            for member in set(each.sessions) & set(self._lineage(session_id)):
                about = {"allowance": each.id, "member": member, "session_id": session_id}
                serial, route = next(self._serials), "scripted/deepseek-flash"
                self.charges.append(Charge(serial=serial, route=route, tokens=tokens, **about))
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
            Stopped(session_id=each.id, finishing=self.finishing.get(each.id))
            for each in self.dsh.stored.values()
            if each.host is self.dsh and each.running and self.is_held(each.id)
        ]
        return Report(stopped=stopped, charges=self.charges, cut_off=self.cut_off)

    async def orders(self):
        return self.given
