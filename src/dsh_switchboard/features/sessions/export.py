"""The tool that writes a session's log, and its subagents' logs, to Markdown or JSONL files."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal
from urllib.parse import quote

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import compact_json, one_line
from dsh_switchboard.core.tools import TOP_LEVEL, tool
from dsh_switchboard.host.logs import Entry
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import roster, routing
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

Format = Literal["markdown", "jsonl"]


class Export(Arguments):
    session_id: Name | None = Field(None, description="Default: yours.")
    format: Format = "markdown"
    max_events_per_session: Annotated[int, clamped(5000, 1_000_000)] = 5000


class File(Receipt):
    session_id: SessionId
    ok: bool
    path: str | None
    events: int
    truncated: bool
    error: str | None = None


class Exported(Receipt):
    root_session_id: SessionId
    format: Format
    out_dir: str
    index_path: str
    sessions: list[File]


@tool(TOP_LEVEL)
async def session_export(call: Call, args: Export) -> Exported:
    """ "Save this conversation to a file", with its subagents."""

    def family(tx: Transaction) -> list[Session]:
        root = addresses.resolve(tx, args.session_id or call.session_id).session
        return [root, *roster.descendants(tx, [root.id])]

    sessions = await call.store.read(family)
    directory = anyio.Path(str(call.hub.process.home), "exports", quote(sessions[0].id, safe=""))
    index = directory / "index.md"
    try:
        await directory.mkdir(parents=True, exist_ok=True)
        files = [await _write(call, session, directory, args) for session in sessions]
        lines = (_index_line(*pair) for pair in zip(sessions, files, strict=True))
        await index.write_text("# Exported sessions\n\n" + "".join(lines), encoding="utf-8")
    except OSError as error:
        raise Refusal(
            "write-failed", f"{directory} cannot be written: {error.strerror}."
        ) from error
    return Exported(
        root_session_id=sessions[0].id,
        format=args.format,
        out_dir=str(directory),
        index_path=str(index),
        sessions=files,
    )


async def _write(call: Call, session: Session, directory: anyio.Path, args: Export) -> File:
    """Export one session. A log that cannot be read is reported in the result, and not raised."""
    markdown = args.format == "markdown"
    path = directory / (quote(session.id, safe="") + (".md" if markdown else ".jsonl"))
    # The file is written under another name first, so that a failure leaves the last export alone.
    draft = path.with_suffix(".part")
    written = total = 0
    try:
        async with await draft.open("w", encoding="utf-8", newline="\n") as file:
            if markdown:
                await file.write(f"# {one_line(session.name, 200)}\n\n{session.id}\n")
            async for entries, total in _pages(call, session, args.max_events_per_session):  # noqa: B007
                await file.writelines(map(_markdown if markdown else _json_line, entries))
                written += len(entries)
            if written < total:
                note: dict[str, Any] = {"type": "export/truncated", "omitted": total - written}
                cut = f"\n({total - written} later events are left out.)\n"
                await file.write(cut if markdown else compact_json(note) + "\n")
    except Refusal as refusal:
        await draft.unlink()
        return File(
            session_id=session.id,
            ok=False,
            path=None,
            events=0,
            truncated=False,
            error=refusal.message,
        )
    await draft.replace(path)
    return File(
        session_id=session.id, ok=True, path=str(path), events=written, truncated=written < total
    )


async def _pages(call: Call, session: Session, most: int) -> AsyncIterator[tuple[list[Entry], int]]:
    """Yield up to `most` of a log's entries in pages, each with the log's total length."""
    host = await routing.host_to_read(call.hub, session)
    start = 0
    while start < most:
        page = await host.logs.page(session.id, start, most - start)
        yield page.entries, page.total
        start += len(page.entries)
        most = min(most, page.total)


def _json_line(entry: Entry) -> str:
    return compact_json(entry.event) + "\n"


def _markdown(entry: Entry) -> str:
    if not entry.text:
        return ""
    # The text is quoted, so that nothing in a message can pass for one of the export's headings.
    quoted = "\n".join(f"> {line}" for line in entry.text.splitlines())
    # dsh logs mail and added context as `user/message` too. The shim marks those with a `speaker`,
    # which then is the heading, so that they do not pass for the person's words.
    speaker = entry.event.get("speaker", "user")
    heading = entry.event["type"] if speaker == "user" else speaker
    return f"\n## {heading}, {iso(entry.event['time'])}\n\n{quoted}\n"


def _index_line(session: Session, file: File) -> str:
    where = anyio.Path(file.path).name if file.path else f"not exported: {file.error}"
    return f"- {one_line(session.name, 200)}: {where}\n"
