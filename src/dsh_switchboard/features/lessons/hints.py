"""Adds a hint to a failed command's result: one line that names a lesson which clearly matches."""

from itertools import islice

from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.lessons import files, index, records, symptoms
from dsh_switchboard.features.lessons.files import Place
from dsh_switchboard.features.lessons.records import Lesson
from dsh_switchboard.features.lessons.symptoms import Failure
from dsh_switchboard.host.hints import FailedCommand
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction

PATIENCE_MS = 1000
"""How long dsh holds back a command's result while it waits for a hint."""
# These limits keep the search for candidates well within that time.
_WORDS_LOOKED_UP = 400
_RAREST_WORDS = 24
_CANDIDATES = 100


def _are_on(hub: Hub) -> bool:
    return hub.settings.lessons.hints and "lessons" not in hub.settings.tools.disabled


async def push(hub: Hub, event: object) -> None:
    """Tell the shim whether to ask for hints. A process outside dsh has no shim."""
    if hub.process.home:
        await hub.host.hints.watch(PATIENCE_MS if _are_on(hub) else None)


def _candidates(tx: Transaction, failure: Failure) -> list[Lesson]:
    """Return the active fixes that have most of the output's rarest words.

    The words are taken from the end of the output, where an error is usually printed.
    """
    # A set of lessons is a bitmap, with one bit, or slot, for each lesson. `index` explains them.
    words = symptoms.distinctive(failure.printed[::-1])[:_WORDS_LOOKED_UP]
    fixes, active, *by_word = index.bitmaps(tx, ["#type=fix", "#status=active", *words])
    rarest = sorted((bits for bits in by_word if bits), key=int.bit_count)[:_RAREST_WORDS]
    shared_words = index.tally(rarest, len(rarest))
    groups = index.levels(fixes & active, shared_words)  # Those that share the most come first.
    slots = (slot for count, group in groups if count > 0 for slot in index.slots(group))
    return records.at(tx, list(islice(slots, _CANDIDATES)))


def best(tx: Transaction, command: str, output: str, place: Place) -> Lesson | None:
    """Return the lesson that best matches a failure, if any matches clearly."""
    failure = Failure.of(command, output)
    candidates = _candidates(tx, failure)
    # A lesson's `when` describes its symptom. A strength of 0 means that the match is not clear.
    strengths = {each.id: symptoms.strength(each.texts["when"], failure) for each in candidates}

    def rank(lesson: Lesson) -> tuple[int, ...]:
        is_fresh = not files.changed(tx, lesson.files, place)
        return is_fresh, not lesson.is_foreign_to(place), strengths[lesson.id], lesson.score

    return max((each for each in candidates if strengths[each.id]), key=rank, default=None)


def _line(tx: Transaction, lesson: Lesson, place: Place) -> str:
    notes = [f"from the project {lesson.project}"] if lesson.is_foreign_to(place) else []
    if changed := files.changed(tx, lesson.files, place):
        notes.append(f"stale: {', '.join(changed)} changed")
    aside = f" ({one_line('; '.join(notes), 160)})" if notes else ""
    when = one_line(lesson.texts["when"], 120)
    return (
        f'[Switchboard: lesson {lesson.id}{aside} may apply: "{when}". Read it with plasmid_get.]'
    )


async def for_failure(hub: Hub, failed: FailedCommand) -> str | None:
    """Return the hint for a failed command, or None if there is none or the session has had it.

    Only the best match is ever named, so that repeating a command brings no worse ones.
    """

    def look(tx: Transaction) -> tuple[str, str] | None:
        place = files.place_of(tx, hub.settings, failed.directory)
        lesson = best(tx, failed.command, failed.output, place)
        if lesson is None or records.was_hinted(tx, lesson.id, failed.session_id):
            return None
        return lesson.id, _line(tx, lesson, place)

    if not _are_on(hub):
        return None
    found = await hub.store.read(look)
    if found is None:
        return None
    lesson_id, line = found
    is_first_time = await hub.store.write(records.mark_hinted, lesson_id, failed.session_id)
    return line if is_first_time else None
