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
        spent = (c.tokens.total for c in self.charges if set(c.lineage) & set(allowance.sessions))
        return allowance.left - sum(spent) * (allowance.unit == "tokens")

    def holding(self, session_id):
        unknown = session_id not in self.given.known
        ids = [halt.id for halt in self.given.halts if unknown or session_id in halt.sessions]
        for each in (each for each in self.given.allowances if each.left is not None):
            covers = each.everyone or set(each.sessions) & set(self._lineage(session_id))
            ids += [each.id] if covers and self._left(each) <= 0 else []
        return set(ids) - self.passes.get(session_id, set())

    def is_held(self, session_id):
        return bool(self.holding(session_id))

    def changed(self):
        limits = (each for each in self.given.allowances if each.left is not None)
        if self.given.halts or self.charges or any(self._left(each) <= 0 for each in limits):
            self.dsh.emit(HoldsChanged())

    def spend(self, session_id, tokens, route="scripted/deepseek-flash", **more):
        about = {"lineage": self._lineage(session_id), "route": route, **more}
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
            Stopped(session_id=each.id, finishing=self.finishing.get(each.id))
            for each in self.dsh.stored.values()
            if each.host is self.dsh and each.running and self.is_held(each.id)
        ]
        return Report(stopped=stopped, charges=self.charges, cut_off=self.cut_off)

    async def orders(self):
        return self.given
