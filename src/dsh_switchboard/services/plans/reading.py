"""Reads a plan from a file or from text, and chooses the reader for its format."""

import re
from dataclasses import replace
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import well_formed
from dsh_switchboard.services.plans import order, ralph, task_master
from dsh_switchboard.services.plans.json_plan import JsonPlan
from dsh_switchboard.services.plans.plan import SIZE_LIMIT, Draft, Plan, refusal_at

_PLAN_IN_A_FOLDER = "tasks.md"
_SIBLINGS = ("spec.md", "plan.md", "requirements.md", "design.md", "proposal.md")
# Markdown too can start with a bracket, as a link or a template's `{{` does.
_START_OF_JSON = re.compile(r'\s*+(\{\s*+["}]|\[\s*+\{)')


def file_in(path: Path) -> Path:
    """Return the file that `read` opens for a path, which may be a folder's."""
    return path / _PLAN_IN_A_FOLDER if path.is_dir() else path


def read(path: Path, *, split: bool = False, parallel: bool = False) -> Plan:
    """Read the plan in a file, or in a folder's `tasks.md`.

    With `split`, each top-level checkbox is a task whatever the headings. With `parallel`, a task
    waits only for those that it names.
    """
    try:
        path = file_in(path)
        with path.open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    except FileNotFoundError:
        raise Refusal("not-found", _("There is no file {path}.", path=path)) from None
    except OSError as error:
        raise Refusal(
            "bad-plan", _("{path} cannot be read: {why}.", path=path, why=error.strerror)
        ) from error
    except ValueError as error:  # The path has a NUL in it.
        raise Refusal("bad-plan", _("{path} is not a path.", path=repr(str(path)))) from error
    resolved = path.resolve()
    plan = _plan_in(data, str(path), resolved, split=split, parallel=parallel)
    return replace(plan, siblings=_siblings_of(resolved))


def parse(data: bytes | str, source: str, *, split: bool = False, parallel: bool = False) -> Plan:
    """Read a plan that is in no file, as `read` does. Refusals call it `source`."""
    if isinstance(data, str):
        data = well_formed(data).encode()
    return _plan_in(data, source, None, split=split, parallel=parallel)


def _plan_in(data: bytes, source: str, path: Path | None, *, split: bool, parallel: bool) -> Plan:
    # Most sidecars never read a plan, and the parser of Markdown takes memory.
    from dsh_switchboard.services.plans import markdown

    text = _text_of(data, source)
    is_json = _START_OF_JSON.match(text) or (path and path.suffix.lower() == ".json")
    draft = _read_json(text, source, path) if is_json else markdown.read(text, source, split=split)
    return Plan(
        title=draft.title,
        prose=draft.prose,
        tasks=order.linked(draft.tasks, source, parallel=parallel),
        checks=draft.checks,
        rule=draft.rule,
        path=path,
        text=text,
        siblings=[],
    )


def _text_of(data: bytes, source: str) -> str:
    if len(data) > SIZE_LIMIT:
        message = _(
            "{source} is over the limit of {limit} MiB. Split the plan.",
            source=source,
            limit=SIZE_LIMIT // 2**20,
        )
        raise Refusal("too-large", message)
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refusal_at(
            "bad-plan", source, line, _("this is not UTF-8. Save it as UTF-8.")
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise refusal_at("bad-plan", source, line, _("this has a NUL byte. Save it as UTF-8 text."))
    return text


def _read_json(text: str, source: str, path: Path | None) -> Draft:
    plan = JsonPlan(text, source)
    if draft := ralph.read(plan) or task_master.read(plan, path):
        return draft
    message = _('there are no tasks. A plan in JSON has a list named "tasks" or "userStories".')
    raise refusal_at("bad-plan", source, 1, message)


def _siblings_of(plan: Path) -> list[Path]:
    """Return the files beside a plan that explain it.

    Agents are allowed to read these. So a link is left out, since it could lead to a secret that
    they may not read, such as the checkout's `.env`.
    """
    # `samefile` tells that `plan.md` is `PLAN.md`, where letter case makes no difference.
    return [
        each
        for each in (plan.parent / name for name in _SIBLINGS)
        if not each.is_symlink() and each.is_file() and not each.samefile(plan)
    ]
