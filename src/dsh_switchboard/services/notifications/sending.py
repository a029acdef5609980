"""Sends a notification to an endpoint, which is one of the person's URLs or their command.

The URLs hold secrets, so they are never shown, logged or stored.
"""

import hashlib
import logging
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from functools import partial

import anyio
from anyio import to_thread

from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import NotifySettings
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.services.notifications import http_replies

_TITLE = "Switchboard"
SECONDS = 30
"""The time limit of one try."""
_LINES_AT_MOST = 15
# Chat services would act on a link, a tag or an @all in a name that an agent chose, so these
# characters are replaced with look-alikes.
_INERT = str.maketrans("<>[]@", "‹›［］＠")


@dataclass(frozen=True)
class Event:
    """One line of a notification, with the kind and the id of the thing that it is about."""

    kind: str
    id: str
    text: str


Send = Callable[[list[Event]], Awaitable[str | None]]
"""A function that sends events to one endpoint, and returns what went wrong or None."""


@dataclass(frozen=True)
class Endpoint:
    name: str
    send: Send


def _body(events: list[Event]) -> str:
    lines = [each.text for each in events[:_LINES_AT_MOST]]
    if more := len(events) - len(lines):
        lines.append(_("And {count} more: switchboard report", count=more))
    return "\n".join(lines)


def _post(url: str, body: str) -> str | None:
    """Send text to a URL through Apprise, and return what went wrong or None. This blocks."""
    import apprise  # It is slow to load, and most processes never send.

    for name in ("apprise", "urllib3"):  # Their logs would show the URL.
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    endpoint = apprise.Apprise()
    if not endpoint.add(url.strip()):
        return "Apprise does not understand it"
    with http_replies.recorded() as bodies:
        text = body.translate(_INERT)
        sent = endpoint.notify(text, _TITLE, body_format=apprise.NotifyFormat.TEXT)
    # Earlier replies may belong to a login, or to a try that the plugin then repeated.
    if bodies:
        plugin = type(endpoint[0]).__name__  # Apprise's class for the service, as in `NotifySlack`.
        if refusal := http_replies.refusal_in(bodies[-1], plugin):
            return refusal
    return None if sent else "the service did not take the message"


async def _to_url(url: str, events: list[Event]) -> str | None:
    """Send on a thread outside the shared pool, so that a hung service delays nothing else."""
    own_thread = anyio.CapacityLimiter(1)
    return await to_thread.run_sync(
        _post, url, _body(events), abandon_on_cancel=True, limiter=own_thread
    )


async def _to_command(command: str | list[str], events: list[Event]) -> str | None:
    """Run the person's command with the message as JSON on its standard input."""
    message = {"title": _TITLE, "text": _body(events), "events": list(map(asdict, events))}
    try:
        # A pipe would break if the command did not read it, and its exit code would be lost.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(f"{compact_json(message)}\n".encode())
            stdin.seek(0)
            done = await anyio.run_process(
                command,
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=False,
            )
    except OSError as error:
        return f"it cannot be run: {error.strerror}"
    return f"it exited with {done.returncode}" if done.returncode else None


def endpoints(settings: NotifySettings) -> dict[str, Send]:
    """Return the sender for each endpoint, by a name that is safe to show, such as "URL 1"."""
    found: dict[str, Send] = {
        f"URL {number}": partial(_to_url, url.get_secret_value())
        for number, url in enumerate(settings.urls, 1)
    }
    if settings.command:
        found["The command"] = partial(_to_command, settings.command)
    return found


def endpoints_by_id(settings: NotifySettings) -> dict[str, Endpoint]:
    """Return this process's endpoints, by an id that is the same in every process."""
    urls = [url.get_secret_value().strip() for url in settings.urls]
    addresses = [*urls, settings.command] if settings.command else urls
    found = {}
    for address, (name, send) in zip(addresses, endpoints(settings).items(), strict=True):
        # The hash is cut short, so that the store reveals next to nothing about a secret URL.
        id_ = hashlib.sha256(compact_json(address).encode()).hexdigest()[:8]
        found[id_] = Endpoint(name, send)
    return found


async def attempt(send: Send, events: list[Event]) -> str | None:
    """Send once within the time limit, and return what went wrong or None."""
    with anyio.move_on_after(SECONDS):
        return await send(events)
    return f"it did not answer in {SECONDS} s"
