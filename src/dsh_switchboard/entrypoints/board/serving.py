"""Answers the board's requests: the page, its two assets, updates, and the person's actions."""

from pathlib import Path
from typing import Any, Literal

import anyio
from pydantic import BaseModel, ValidationError

from dsh_switchboard.admin import controls, overview
from dsh_switchboard.core.arguments import parse_arguments
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.entrypoints.board import pages
from dsh_switchboard.features.domains.sending import Withdraw, withdraw_domain_message
from dsh_switchboard.services.authority import approvals
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.store.engine import newest_change

_STATIC = Path(__file__).with_name("static")
_ASSETS = {"board.css": "text/css", "board.js": "text/javascript"}
_TOPICS = (*overview.TOPICS, "audit", "lessons", "skills", "plugins")
# Ages grow and hosts die with no change in the store.
_REFRESH_SECONDS = 10
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
    ),
}


class _Action(BaseModel):
    action: Literal["allow", "deny", "pause", "halt", "resume", "withdraw"]
    key: str
    scope: str | None = None


def _response(body: str, kind: str = "text/html", status: int = 200) -> dict[str, object]:
    headers = _HEADERS | {"Content-Type": f"{kind}; charset=utf-8"}
    return {"status": status, "headers": headers, "body": body}


async def respond(hub: Hub, request: dict[str, Any]) -> dict[str, object]:
    query: dict[str, str] = request["query"]
    try:
        if request["method"] == "POST":
            done = await _act(Call(hub, tool="board"), _Action.model_validate_json(request["body"]))
            return _response(done, "text/plain")
        if (asset := query.get("asset")) in _ASSETS:
            text = await anyio.Path(_STATIC, asset).read_text(encoding="utf-8")
            return _response(text, _ASSETS[asset])
        if "after" in query:
            with hub.store.feed.subscribe(*_TOPICS) as changes:
                if str(await hub.store.read(newest_change)) == query["after"]:
                    await changes.wait(_REFRESH_SECONDS)
        return _response(await hub.store.read(pages.render, query))
    except ValidationError:
        return _response("That is not an action of the board.", "text/plain", 400)
    except SwitchboardError as error:
        return _response(error.message, "text/plain", 409)


async def _act(call: Call, wanted: _Action) -> str:
    if wanted.action in ("allow", "deny"):
        allow = wanted.action == "allow"
        done = await call.store.write(approvals.decide, wanted.key, allow=allow, place="board")
        return f"{done.status.capitalize()}: {done.question}"
    if wanted.action == "withdraw":
        gone = await withdraw_domain_message.run(
            call, parse_arguments(Withdraw, {"id": wanted.key})
        )
        return f"Withdrew {gone.id}."
    state = "active" if wanted.action == "resume" else "paused"
    return await controls.set_state(
        call, state, wanted.key, wanted.scope, halt=wanted.action == "halt"
    )
