"""The tools that file a lesson or a gap.

A filing must pass five checks, which a refusal names as its `gate`: the format is right, the
evidence exists, it holds no secret, its files exist, and it is no duplicate.
"""

import re
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from dsh_switchboard.core.arguments import Arguments, Name, at_most
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.lessons import files, index, matching, records
from dsh_switchboard.features.lessons.files import MOST_FILES
from dsh_switchboard.features.lessons.records import Kind, Lesson, Status
from dsh_switchboard.host.agents import View
from dsh_switchboard.services import peers, secrets
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import projects, routing
from dsh_switchboard.store import Transaction

_FORMAT_FAILURE = {"accepted": False, "gate": "format"}
_CITATION = re.compile(r"(\S{1,200}?)\s*[:：]\s*([0-9]{1,15})")
"""A citation of an event, `sessionId:seq`, where `seq` is the event's number in that log."""


def _check_citation(handle: str) -> str:
    if not _CITATION.fullmatch(handle):
        raise ValueError("must be sessionId:seq")
    return handle


Text = Annotated[Name, at_most(4000)]


class Filing(Arguments):
    why: Text = Field(description="The cause.")
    evidence: list[Annotated[Name, AfterValidator(_check_citation)]] = Field(
        min_length=1, max_length=8, description="sessionId:seq of real events."
    )
    confidence: Literal["high", "medium", "low"] = "medium"
    scope: Annotated[Name, at_most(200)] = Field("project", description="project or global")


class Fix(Filing):
    type: Literal["fix"]
    when: Text = Field(description="The symptom, as searched for.")
    worked: Text = Field(description="The fix.")
    failed: Text = Field(description="What did not help.")
    update_of: Name | None = Field(None, description="A lesson to revise.")
    files: list[Annotated[Name, at_most(1000)]] | None = Field(
        None, max_length=MOST_FILES, description="Paths that it rests on."
    )


class Gap(Filing):
    what: Text
    impact: Annotated[Name, at_most(2000)] | None = None
    outlet: Literal["backlog", "plasmid-candidate", "scoring"] = Field(
        "backlog", description="Where it should go."
    )


class Accepted(Receipt):
    accepted: Literal[True] = True
    id: str
    status: Status
    version: int | None = None
    updated: bool | None = None
    type: Kind | None = None
    outlet: str | None = None


@tool(EVERYONE, argument_failure=_FORMAT_FAILURE)
async def plasmid_submit(call: Call, args: Fix) -> Accepted:
    """ "Remember this fix for other sessions": a lesson."""
    if args.update_of:
        await call.store.read(_lesson_to_update, args.update_of)
    texts = {"when": args.when, "worked": args.worked, "failed": args.failed, "why": args.why}
    lesson = await _check_and_store(
        call, "fix", args, texts, update_of=args.update_of, paths=args.files
    )
    return Accepted(
        id=lesson.id, status=lesson.status, version=lesson.version, updated=bool(args.update_of)
    )


@tool(EVERYONE, argument_failure=_FORMAT_FAILURE)
async def gap_report(call: Call, args: Gap) -> Accepted:
    """ "A tool or step is missing": for the person's backlog."""
    texts = {"what": args.what, "why": args.why} | ({"impact": args.impact} if args.impact else {})
    gap = await _check_and_store(call, "gap", args, texts, outlet=args.outlet)
    return Accepted(id=gap.id, status=gap.status, type="gap", outlet=gap.outlet)


def _lesson_to_update(tx: Transaction, lesson_id: str) -> Lesson:
    """Return the lesson that `updateOf` names, or refuse if that is not a fix."""
    lesson = records.find(tx, lesson_id)
    if lesson is None or lesson.type != "fix":
        raise Refusal(
            "not-found", "updateOf must be the id of a lesson, such as P-001.", **_FORMAT_FAILURE
        )
    return lesson


async def _check_and_store(
    call: Call,
    kind: Kind,
    args: Filing,
    texts: dict[str, str],
    *,
    update_of: str | None = None,
    outlet: str | None = None,
    paths: list[str] | None = None,
) -> Lesson:
    """Check a filing, and store it as a new entry or as a new version of `update_of`."""
    evidence = await _prove(call, args.evidence)
    await secrets.refuse_any([*texts.values(), args.scope, *(paths or ())])
    depends_on = await call.store.read(_files, call, paths, update_of)
    text = "\n".join(texts.values())

    def refuse_duplicate(tx: Transaction, first_block: int) -> int:
        """Refuse if a similar lesson exists, and return the number of the index's last block.

        The index keeps lessons in blocks, oldest first. Those before `first_block` are skipped.
        """
        found = None if update_of else matching.closest_twin(tx, kind, text, first_block)
        if found:
            twin, similarity = found
            raise _duplicate(twin, records.hundredths(*similarity.as_integer_ratio()))
        return records.last(tx, "slot") // index.BLOCK

    def store(tx: Transaction, newest_block: int) -> Lesson:
        refuse_duplicate(tx, newest_block)
        lesson = Lesson(
            type=kind,
            status="active" if kind == "fix" else "open",
            confidence=args.confidence,
            scope=args.scope,
            source=call.session_id,
            created_at=tx.now,
            updated_at=tx.now,
            outlet=outlet,
            texts=texts,
            evidence=evidence,
            files=depends_on,
        )
        old = _lesson_to_update(tx, update_of) if update_of else None
        # A new version that names no scope keeps the old scope and project, whoever writes it.
        if old and "scope" not in args.model_fields_set:
            lesson = replace(lesson, scope=old.scope, project=old.project)
        elif fold(args.scope) == "project":
            lesson = replace(lesson, project=projects.register(tx, call.settings, call.cwd))
        return records.revise(tx, old, lesson) if old else records.add(tx, [lesson])[0]

    # All lessons are compared outside the write lock. Under the lock, `store` compares only those
    # that may have been added since.
    newest_block = await call.store.read(refuse_duplicate, 0)
    return await call.store.write(store, newest_block)


def _files(
    tx: Transaction, call: Call, paths: list[str] | None, update_of: str | None
) -> list[files.File]:
    """Return the files that a lesson depends on, with their present states.

    A new version that names no files keeps those of the old version.
    """
    place = files.place_of(tx, call.settings, call.cwd)
    if paths is None and update_of:
        kept = files.confirmed(tx, _lesson_to_update(tx, update_of).files, place)
        # The new version is known to hold only for each file's latest state.
        return [{**each, "states": each["states"][-1:]} for each in kept]
    view = View.without(call.settings.home, call.settings.dsh_home)
    return files.record(tx, paths or [], place, call.cwd, call.workspace, view)


def _duplicate(twin: Lesson, similarity: int) -> Refusal:
    name = "when" if twin.type == "fix" else "what"
    advice = f"Improve it with updateOf {twin.id}" if twin.type == "fix" else "It is on the list"
    if twin.type == "fix" and twin.project:
        advice += f" (with scope global if it holds beyond {twin.project})"
    suggestion = f"{advice}, or say what is different and try again."
    return Refusal(
        "duplicate",
        f"{twin.id} says much the same. {suggestion}",
        accepted=False,
        gate="dedup",
        existing_id=twin.id,
        similarity=similarity / 100,
        suggestion=suggestion,
        **{f"existing_{name}": shorten(twin.texts[name], 140)},
    )


async def _prove(call: Call, handles: list[str]) -> list[dict[str, str]]:
    """Return the type and hash of each cited event, or refuse if any does not exist.

    Receipts call a citation, `sessionId:seq`, a handle.
    """
    proofs = {}
    problems = []
    for number, handle in enumerate(handles, 1):
        try:
            proof = await _proof(call, handle)
            proofs[proof["handle"]] = proof
        except Refusal as refusal:
            if refusal.reason.startswith("store-"):
                raise
            said = f"{handle}: {refusal.message}"
            # A handle that looks like a secret is not repeated.
            shown = f"handle {number} names no event." if await secrets.kind_in(said) else said
            problems.append({"reason": refusal.reason, "error": shown})
    if problems:
        raise Refusal(
            "bad-evidence",
            " ".join(each["error"] for each in problems)
            + " archive_filter_events finds real ones.",
            accepted=False,
            gate="evidence",
            problems=problems,
        )
    return list(proofs.values())


async def _proof(call: Call, handle: str) -> dict[str, str]:
    match = _CITATION.fullmatch(handle)
    assert match
    session = (await call.store.read(addresses.resolve, match[1])).session
    seq = int(match[2])
    if session.role == "peer":
        event = await call.store.read(peers.event, session.id, seq)
        if event is None:
            raise Refusal("event-not-found", f"That peer has no event {seq}.")
        return {"handle": f"{session.id}:{seq}", "type": event.type, "hash": event.hash}
    proof = await (await routing.host_to_read(call.hub, session)).logs.proof(session.id, seq)
    return {"handle": f"{session.id}:{seq}", **proof.model_dump()}
