"""The `mail` and `dialogs` facets."""

import anyio


class FakeMail:
    def __init__(self, dsh):
        self.dsh = dsh
        self.slots = 64

    def _fates(self, session, handles):
        def fate(handle):
            if handle in session.read:
                return "read"
            if handle in session.in_transit or any(each.id == handle for each in session.inbox):
                return "waiting"
            return session.dropped.get(handle, "missing")

        return {handle: fate(handle) for handle in handles}

    async def deliver(self, session_id, parent_id, earlier, letters):
        session = self.dsh.find(session_id)
        ids = [letter.id for letter in letters]
        before = self._fates(session, earlier)
        if {"missing", "stopped"} & set(before.values()):
            return dict.fromkeys(ids, "missing") | before
        if letters and not self._admits(session, letters):
            return before | dict.fromkeys(ids, "refused")
        for letter in letters:
            if self._fates(session, [letter.id])[letter.id] not in ("read", "waiting"):
                session.dropped.pop(letter.id, None)
                session.inbox.append(letter)
                if letter.wakes:
                    self.dsh.set_running(session, True)
        return self._fates(session, [*earlier, *ids])

    def has_slot(self):
        return (
            sum(bool(each.parent and each.host) for each in self.dsh.stored.values()) < self.slots
        )

    def _admits(self, session, letters):
        if session.archived:
            return False
        if session.host is self.dsh:
            return True
        parent = self.dsh.stored.get(session.parent)
        resumes = any(letter.wakes and letter.resumes for letter in letters)
        if parent and parent.host is self.dsh and resumes and self.has_slot():
            self.dsh.load(session)
            return True
        return False

    async def recall(self, session_id, handles, batch):
        session = self.dsh.loaded(session_id)
        session.inbox.clear()
        session.in_transit.add(batch)
        return self._fates(session, handles)


class FakeDialogs:
    """Set `answer` to "allowed" or "denied". With None, the dialog stays open."""

    def __init__(self, dsh):
        self.answer = None
        self.asked = []

    async def ask(self, session_id, tool, call_id, wording):
        self.asked.append(wording.text)
        return self.answer or await anyio.sleep_forever()
