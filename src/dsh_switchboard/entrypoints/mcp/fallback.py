"""Answers a hook's event straight from the store, when the window's server has died.

Opening the store takes about a second. So the hook does it only for prompts and tool calls, which
would otherwise escape the holds.
"""

from contextlib import closing
from pathlib import Path

import anyio

from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import PEER_PREFIX, SessionId
from dsh_switchboard.core.settings import Settings, load_settings
from dsh_switchboard.entrypoints.mcp import events
from dsh_switchboard.entrypoints.mcp.events import Json
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.peers import conversations, holding, metering, prompts, transcripts
from dsh_switchboard.services.peers.holding import Held
from dsh_switchboard.services.peers.trespass import trespass
from dsh_switchboard.services.sessions import store_users
from dsh_switchboard.store import Store, open_store


def answer_under(held: Held | None, client: str, event: Json) -> Json | None:
    """Return the answer that keeps a hold in force, or None if the event may go ahead."""
    name = event.get("hook_event_name")
    if held and name == "PreToolUse":
        return events.held_tool(client, event, held.reason)
    if held and name == "UserPromptSubmit":
        # Under a halt, the model may still answer what the person typed. Under a cap it may not.
        is_from_person = not prompts.is_automatic(str(event.get("prompt")))
        is_answered = is_from_person and not held.is_about_money
        return events.held_prompt(event, held.reason, is_answered=is_answered)
    return None


async def _by_the_store(settings: Settings, store: Store, client: str, event: Json) -> Json | None:
    """Count the peer's new requests, and refuse an event that a hold or a domain forbids."""
    conversation = str(event.get("session_id"))  # This is the client's own id for its chat.
    name = await store.read(conversations.name_of, conversation)
    peer = SessionId(PEER_PREFIX + name) if name else None
    if peer and (transcript := event.get("transcript_path")):
        for path in transcripts.with_subagents(Path(transcript)):
            # This start applies only to a transcript that has never been counted.
            since = clock.now_ms() - metering.HEAD_START_MS
            await metering.count(settings, store, peer, path, since)
    is_prompt = event.get("hook_event_name") == "UserPromptSubmit"
    if peer and is_prompt and not prompts.is_automatic(str(event.get("prompt"))):
        # The person's own prompt is free of the caps that mail carried into the last turn.
        await store.write(turn_caps.put, peer, None)
    standing = await store.read(holding.standing, settings, peer)
    holding.remember(settings.home, conversation, standing)  # For when the store is down too.
    paths = list(events.edited_paths(event))
    if paths and not standing.held:
        owned_by_another = await store.read(trespass, settings, [peer] if peer else [], paths)
        if owned_by_another:
            return events.denial(event, reason=owned_by_another)
    return answer_under(standing.held, client, event)


def answer(home: str, client: str, event: Json) -> Json | None:
    """Answer an event from the store, or from the last known holds if the store is down too."""

    async def ask() -> Json | None:
        settings = load_settings(Path(home))
        store_users.require_same_file(settings)
        if store_users.is_missing(settings):  # Opening it would make a new one, with no holds.
            raise Refusal("store-unavailable", "The store is missing.")
        with closing(await open_store(settings)) as store:
            return await _by_the_store(settings, store, client, event)

    try:
        return anyio.run(ask)
    except (SwitchboardError, OSError):
        return answer_under(
            holding.last_known(Path(home), str(event.get("session_id"))), client, event
        )
