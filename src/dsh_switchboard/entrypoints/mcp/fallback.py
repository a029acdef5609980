"""What a hook does when its window's server has died: it goes to the store itself.

That takes a second, so it is only for a window that would otherwise escape its holds.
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


def under(held: Held | None, client: str, event: Json) -> Json | None:
    """Return the answer that keeps this hold in force."""
    name = event.get("hook_event_name")
    if held and name == "PreToolUse":
        return events.held_tool(client, event, held.reason)
    if held and name == "UserPromptSubmit":
        is_answered = not (held.is_about_money or prompts.is_automatic(str(event.get("prompt"))))
        return events.held_prompt(event, held.reason, is_answered=is_answered)
    return None


async def _by_the_store(settings: Settings, store: Store, client: str, event: Json) -> Json | None:
    conversation = str(event.get("session_id"))
    name = await store.read(conversations.name_of, conversation)
    peer = SessionId(PEER_PREFIX + name) if name else None
    if peer and (transcript := event.get("transcript_path")):
        for path in transcripts.with_subagents(Path(transcript)):
            await metering.count(
                settings, store, peer, path, clock.now_ms() - metering.HEAD_START_MS
            )
    is_prompt = event.get("hook_event_name") == "UserPromptSubmit"
    if peer and is_prompt and not prompts.is_automatic(str(event.get("prompt"))):
        await store.write(turn_caps.put, peer, None)  # Another's cap does not bind the person.
    now = await store.read(holding.standing, settings, peer)
    holding.remember(settings.home, conversation, now)
    paths = list(events.edited_paths(event))
    if paths and not now.held and (why := await store.read(trespass, settings, peer, paths)):
        return events.denial(event, why)
    return under(now.held, client, event)


def answer(home: str, client: str, event: Json) -> Json | None:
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
        return under(holding.last_known(Path(home), str(event.get("session_id"))), client, event)
