"""The `logs` facet."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.logs import Entry, EventPage, Line, Proof, Transcript

SPEAKERS = {"user/message": "user", "assistant/message": "assistant", "tool/result": "tool"}


class FakeLogs:
    def __init__(self, dsh):
        self.dsh = dsh

    async def transcript(self, session_id, last, longest):
        spoken = [event for event in self.dsh.find(session_id).log if event["type"] in SPEAKERS]

        def line(event):
            text = event["data"]["text"]
            text = text if len(text) <= longest else text[:longest] + "...(truncated)"
            return Line(
                seq=event["seq"], type=SPEAKERS[event["type"]], time=event["time"], text=text
            )

        return Transcript(total=len(spoken), lines=[line(event) for event in spoken[-last:]])

    async def page(self, session_id, start, most):
        log = self.dsh.find(session_id).log
        events = log[start : start + min(most, 100)]
        entries = [Entry(event=event, text=event["data"]["text"]) for event in events]
        return EventPage(total=len(log), entries=entries)

    async def proof(self, session_id, seq):
        log = self.dsh.find(session_id).log
        if seq >= len(log):
            raise Refusal("event-not-found", f"The log has no event {seq}.")
        return Proof(type=log[seq]["type"], hash="0" * 64)
