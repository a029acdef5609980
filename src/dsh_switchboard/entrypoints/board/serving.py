"""Answers the board's HTTP requests: for a page, a static file, an update, or a button's press.

A page keeps itself current by asking for itself again with `after=REVISION`. That request is
answered once the store has changed since that revision.
"""

from contextlib import suppress
from typing import Any

import anyio
from pydantic import ValidationError

from dsh_switchboard.admin import overview
from dsh_switchboard.core import language
from dsh_switchboard.core.advice import on_a_page
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import Language, _
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.entrypoints.board import rendering
from dsh_switchboard.entrypoints.board.actions import ACTIONS, Press
from dsh_switchboard.entrypoints.board.query import Query
from dsh_switchboard.entrypoints.board.views import VIEWS, teams
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.store.engine import newest_change

_ASSETS = {"board.css": "text/css", "board.js": "text/javascript", "refresh.js": "text/javascript"}
# A change to the store under one of these topics makes every open page update itself.
_TOPICS = (*overview.TOPICS, "audit", "lessons", "skills", "plugins", "usage", "caps")
# An update is sent this often anyway, since ages grow and hosts die with no change in the store.
_REFRESH_SECONDS = 10
# An agent's lines are not in the store, so the page of a task that is under way is sent more often.
_WATCHING_SECONDS = 1.5
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
    ),
}


def _response(body: str, kind: str = "text/html", status: int = 200) -> dict[str, object]:
    headers = _HEADERS | {"Content-Type": f"{kind}; charset=utf-8"}
    return {"status": status, "headers": headers, "body": body}


def _language_for(settings: Settings, asked: str | None, of_browser: str | None) -> Language:
    """Choose by the page's address, or else the settings, the browser or the locale."""
    if asked:
        return language.named(asked)
    if "language" in settings.model_fields_set or of_browser in (None, "", "*"):
        return settings.language
    return language.named(str(of_browser))  # A browser lists its first choice first.


async def respond(hub: Hub, request: dict[str, Any]) -> dict[str, object]:
    """Answer one request from a browser that is signed in, with a status, headers and a body."""
    values: dict[str, str] = request["query"]
    asset = values.get("asset", "")
    if asset in _ASSETS:
        return _response(
            await anyio.Path(rendering.STATIC, asset).read_text(encoding="utf-8"), _ASSETS[asset]
        )
    call = Call(hub, tool="board")  # A call that names no session is the person's.
    spoken = _language_for(hub.settings, values.get("lang"), request.get("languages"))
    with language.speaking(spoken), on_a_page():
        try:
            if request["method"] == "POST":
                return await _act(call, request["body"])
            if "after" in values:
                with hub.store.feed.subscribe(*_TOPICS) as changes:
                    page_is_current = str(await hub.store.read(newest_change)) == values["after"]
                    if page_is_current:
                        is_watching = await hub.store.read(teams.is_task_at_work, Query(values))
                        await changes.wait(_WATCHING_SECONDS if is_watching else _REFRESH_SECONDS)
            return await _show(call, Query(values))
        except SwitchboardError as error:
            # The page's script learns from 412 that the person has been told of a change.
            status = 412 if error.details.get("is_stale") else 409
            return _response(error.message, "text/plain", status)


async def _show(call: Call, query: Query) -> dict[str, object]:
    """Render the view that the query names, or a page that says why it cannot be shown."""
    view = query["view"] or "home"
    status = 200
    revision = await call.store.read(newest_change)
    try:
        if view not in VIEWS:
            raise Refusal("not-found", _("The board has no such view."))
        context = await VIEWS[view](call, query)
    except Refusal as refusal:
        if refusal.is_store_failure:
            raise
        view = "missing"
        context = {"why": refusal.message}
        status = 409
    # Every page warns of a config.toml that has been edited and can no longer be read.
    context |= {"config_problem": call.hub.config.problem, "has_chats": bool(call.hub.process.home)}
    page = await call.store.read(rendering.render, view, query, revision, context)
    return _response(page, status=status)


async def _act(call: Call, body: str) -> dict[str, object]:
    """Run the action of a button, and reply with the sentence that says what happened."""
    try:
        press = Press.model_validate_json(body)
        action = ACTIONS[press.action]
    except (ValidationError, KeyError):
        return _response(_("The board cannot do that, or the text is too long."), "text/plain", 400)
    said = await action(call, press)
    with suppress(SwitchboardError):  # The action is done, even if the store fails now.
        said = await call.store.read(rendering.in_plain_words, said)
    return _response(said, "text/plain")
