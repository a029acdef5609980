"""Writes a run's page and its review as one file, which needs no server and has no script.

The file is for sharing, so each text in it is cleaned as that of a pull request is.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.admin.forges import redaction
from dsh_switchboard.admin.runs import choosing
from dsh_switchboard.core.advice import on_a_page
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import shorten, well_formed
from dsh_switchboard.entrypoints.board import rendering
from dsh_switchboard.entrypoints.board.query import Context
from dsh_switchboard.entrypoints.board.views import runs
from dsh_switchboard.store import Store, Transaction

# Wherever a text has been shortened, its last word may be a part of a secret that no search finds.
_CUT_WORD = re.compile(r"(?<![!-~])[!-~]+…")
_OUR_MARK = b'<meta name="generator" content="Switchboard">'


def _require_ours_to_write(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        why = _("Give a file whose name ends in .html, and then the run.")
    elif not path.parent.is_dir():
        why = _("There is no folder {path}.", path=path.parent)
    elif path.exists() and not _is_earlier_page(path):
        why = _("{path} exists, and is no page of a run. Give another file.", path=path)
    else:
        return
    raise Refusal("invalid-argument", why)


def _is_earlier_page(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        start = file.read(1000)
        return not start or _OUR_MARK in start
    return False


def _read(tx: Transaction, name: str | None) -> Context:
    team_id = choosing.team_meant(tx, name, Path.cwd())
    if team_id is None:
        raise Refusal("not-found", _("There has been no run yet. `switchboard run` starts one."))
    with on_a_page():
        return runs.whole(tx, team_id)


def _page(context: Context) -> str:
    # The first pass only collects the texts, since one search for secrets is quicker than many.
    texts: set[str] = set()

    def fitted(text: str) -> str:
        return _CUT_WORD.sub("…", shorten(text, redaction.SCANNED_CHARACTERS))

    def collect(text: str) -> str:
        texts.add(fitted(text))
        return text

    rendering.render_export(context, collect)
    public = redaction.redacted(texts, context["run"].branch)
    return rendering.render_export(context, lambda text: public.get(fitted(text), ""))


async def write(store: Store, name: str | None, path: Path) -> str:
    """Write the page of the run that is named, or else of the latest, and say so."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 - this leaves an unknown `~name` as it is
    _require_ours_to_write(path)
    context = await store.read(_read, name)
    write_file(path, well_formed(await to_thread.run_sync(_page, context)))
    return _(
        "Wrote the run {name} to {path}. It shows the code that the run has changed.",
        name=context["team"].name,
        path=path,
    )
