"""The mail that has been handed to a client's session, until the client has read it.

Mail is given to the client in *parcels*. One counts as read once the client has put it into its
conversation, and that conversation is on disk. Codex has saved it when its request starts, and
Claude Code when it gets an answer or comes to rest. If the client is killed sooner, the mail is
given again.
"""

import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.core.text import compact_json
from dsh_switchboard.host.mail import Fate, Fates, Letter

_RECAP_CHARACTERS = 100_000


@dataclass
class Parcel:
    id: str
    text: str
    letters: list[Letter]
    is_in_conversation: bool = False


class Inbox:
    def __init__(self, file: Path, on_read: Callable[[list[str], list[str]], None]) -> None:
        """`file` keeps what has been read. `on_read` is given the handles and texts of each lot."""
        self._file = file
        self._on_read = on_read
        self._waiting: list[Letter] = []
        self._given: list[Parcel] = []
        self._batches: dict[str, bool] = {}
        """The handles of mail that a tool fetches, each with whether the tool has returned it."""
        self._read = {handle for handle, _text in self._saved()}

    def _saved(self) -> list[tuple[str, str]]:
        saved = []
        with suppress(FileNotFoundError):
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError):  # A kill can leave half a line.
                    handle, text = json.loads(line)
                    saved.append((handle, text))
        return saved

    @property
    def starts_turn(self) -> bool:
        return any(each.wakes for each in self._waiting)

    @property
    def has_mail_for_turn(self) -> bool:
        """Whether any mail waits that would join the open turn."""
        return any(each.mode != "followup" for each in self._waiting)

    def fates(self, handles: list[str]) -> Fates:
        unread = [*self._waiting, *(it for parcel in self._given for it in parcel.letters)]
        waiting = {*(each.id for each in unread), *self._batches}

        def fate(handle: str) -> Fate:
            if handle in self._read:
                return "read"
            return "waiting" if handle in waiting else "missing"

        return {handle: fate(handle) for handle in handles}

    def add(self, letters: list[Letter]) -> None:
        fates = self.fates([each.id for each in letters])
        self._waiting += [each for each in letters if fates[each.id] == "missing"]

    def drop_waiting(self) -> list[str]:
        """Forget the mail that the client has not been given, and return its ids."""
        dropped, self._waiting = self._waiting, []
        return [each.id for each in dropped]

    def take(self, *, in_mid_turn: bool) -> Parcel | None:
        """Return the mail to give the client now. In mid-turn, that leaves out any `followup`."""
        letters = [each for each in self._waiting if not (in_mid_turn and each.mode == "followup")]
        if not letters:
            return None
        self._waiting = [each for each in self._waiting if each not in letters]
        parcel = Parcel(str(uuid.uuid4()), "\n\n".join(each.text for each in letters), letters)
        self._given.append(parcel)
        return parcel

    def note_arrival(self, parcel_id: str | None) -> None:
        for parcel in self._given:
            if parcel.id == parcel_id:
                parcel.is_in_conversation = True

    def expect_batch(self, batch: str) -> None:
        self._batches[batch] = False

    def note_tool_result(self, text: str) -> None:
        """Note which of the fetched mail a tool's result really carries."""
        self._batches = {it: returned or it in text for it, returned in self._batches.items()}

    def confirm(self, *, with_batches: bool) -> None:
        """Record as read what is in the conversation, and if asked, what tools have returned."""
        letters = [it for each in self._given if each.is_in_conversation for it in each.letters]
        read: dict[str, str] = {each.id: each.text for each in letters}
        if with_batches:
            read |= {batch: "" for batch, returned in self._batches.items() if returned}
        if not read:
            return
        with self._file.open("ab") as file:
            lines = "".join(f"\n{compact_json(each)}" for each in read.items())
            file.write(lines.encode(errors="replace"))
        self._read |= read.keys()
        self._given = [each for each in self._given if not each.is_in_conversation]
        self._batches = {it: returned for it, returned in self._batches.items() if it not in read}
        self._on_read(list(read), [each.text for each in letters])

    def take_back(self) -> None:
        """Put what a client that has ended did not read in line again."""
        self._waiting[:0] = [letter for parcel in self._given for letter in parcel.letters]
        self._given = []
        self._batches = {}

    def recap(self) -> str:
        """Return the start and the end of all that was read, for a conversation that is lost."""
        text = "\n\n".join(text for _handle, text in self._saved() if text)
        if len(text) <= _RECAP_CHARACTERS:
            return text
        half = _RECAP_CHARACTERS // 2
        return f"{text[:half]}\n…\n{text[-half:]}"
