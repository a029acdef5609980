"""Where a run's time has gone, from the history of its tasks.

Times are milliseconds since the run began, and leave out the time between its launches.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.tasks import history

Phase = Literal["start", "work", "checks", "review", "question"]
"""`start` is the time before any task, `checks` includes the queue, and `question` is the wait for
the person's answer."""

# Any other event leaves a task in the phase that it was in. In the phase None, nobody has it.
_PHASE_AFTER: dict[history.Event, Phase | None] = {
    **dict.fromkeys(("claimed", "started", "answered", *history.TURNED_DOWN), "work"),
    **dict.fromkeys(("submitted", "approved", "accepted", "checks-changed"), "checks"),
    **dict.fromkeys(("checked", "changes-tests"), "review"),
    "asked": "question",
    **dict.fromkeys(("completed", "failed", "cancelled", "retried", "replanned", "unassigned")),
}


class Stretch(NamedTuple):
    phase: Phase
    start: int
    length: int


@dataclass(frozen=True)
class Timeline:
    length: int
    downtime: int
    start: Stretch
    by_task: dict[int, list[Stretch]]
    """The stretches of each task that has begun, by its number."""
    final_reviews: list[Stretch]

    @property
    def totals(self) -> list[tuple[Phase, int]]:
        """The time in each phase, longest first. Tasks that ran side by side each count."""
        sums = Counter[Phase]({"start": self.start.length})
        for stretches in (*self.by_task.values(), self.final_reviews):
            for each in stretches:
                sums[each.phase] += each.length
        return (+sums).most_common()


def read(snapshot: Snapshot) -> Timeline:
    tx, team, run = snapshot.tx, snapshot.team, snapshot.run
    assert run
    end = ending.last_sign_of_life(snapshot)
    reviews = {each.number for each in runs.tasks(tx, team.id) if each.kind == "final-review"}

    def place_of(at: int) -> int:
        return run.time_between(team.created_at, min(at, end))

    by_task = {}
    for number, events in history.of_team(tx, team.id).items():
        changes = [(at, _PHASE_AFTER[event]) for at, event in events if event in _PHASE_AFTER]
        stretches = [
            Stretch("review" if number in reviews else phase, place_of(began), length)
            for (began, phase), (ended, _next) in pairwise([*changes, (end, None)])
            if phase and (length := place_of(ended) - place_of(began))
        ]
        if stretches:
            by_task[number] = stretches
    length = place_of(end)
    first_work = min((stretches[0].start for stretches in by_task.values()), default=length)
    downtime = sum(back - gone for gone, back in run.downtime)
    of_reviews = [each for number in sorted(reviews) for each in by_task.pop(number, ())]
    return Timeline(length, downtime, Stretch("start", 0, first_work), by_task, of_reviews)
