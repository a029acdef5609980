"""Counts right and wrong hints, on failures that common tools really produce on this machine.

The files in benchmarks/data list the lessons, and the failing commands with the lesson that applies
to each, or `-` for none. No network is used.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio

from benchmarks.figure import Figure
from dsh_switchboard.features.lessons import hints, records
from dsh_switchboard.features.lessons.files import Place
from tests.support.world import open_world

_DATA = Path(__file__).parents[1] / "data"
# The commands in the data files can use these shell functions.
_SHORTHAND = """
py() { python -c "$1"; }
js() { node -e "$1"; }
sql() { sqlite3 d "$1"; }
cc1() { echo "$1" > a.c; gcc -w a.c; }
t() { echo "$1" > test_a.py; pytest -q; }
save() { echo "$1" > f; git add f; git commit -qm "$1"; }
repo() { git init -qb main; git config user.name a; git config user.email a@example.com; save a; }
"""
_TOOLS = {"py": "python", "js": "node", "sql": "sqlite3", "cc1": "gcc", "t": "pytest"}


def rows(name, columns):
    lines = (_DATA / name).read_text(encoding="utf-8").splitlines()
    return [line.split(" | ", columns - 1) for line in lines if not line.startswith("#")]


def _fail(command, directory):
    """Run a command and return its output, or None if it succeeded or its tool is not installed."""
    directory.mkdir()
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(directory),
        "LC_ALL": "C.UTF-8",
        "GIT_CEILING_DIRECTORIES": str(directory.parent),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "npm_config_offline": "true",
        "npm_config_prefix": str(directory),
        "npm_config_update_notifier": "false",
    }
    done = subprocess.run(
        ["bash", "-c", _SHORTHAND + command],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=120,
    )
    output = done.stdout.decode(errors="replace")
    is_not_found = done.returncode == 127 and "not found" in output
    # Some cases fail in that way on purpose, through a broken PATH or Windows line endings.
    is_on_purpose = "PATH=." in command or "\\r" in output
    if done.returncode == 0 or (is_not_found and not is_on_purpose):
        return None
    return output


async def _hinted(scratch, failures):
    """Return, for each failure, the name of the lesson that its hint names, or None."""
    rest = {"type": "fix", "status": "active", "confidence": "medium", "scope": "global"}
    rest |= {"evidence": [], "created_at": 0, "updated_at": 0}
    lessons = [
        records.Lesson(source=name, texts={"when": when, "worked": worked}, **rest)
        for name, when, worked in rows("hint_lessons.txt", 3)
    ]
    async with open_world(scratch) as world:
        await world.store.write(records.add, lessons)
        found = [await world.store.read(hints.best, *each, Place()) for each in failures]
    return [lesson.source if lesson else None for lesson in found]


def _spelled_out(command):
    """Return a command with the real tool's name in place of a function from `_SHORTHAND`."""
    first, _, rest = command.partition(" ")
    return f"{_TOOLS.get(first, first)} {rest}"


def _figures(scratch, name, cases, at_least):
    scratch.mkdir()
    # The commands run outside this checkout, or pytest, Ruff and npm would find its settings.
    with tempfile.TemporaryDirectory() as outside, ThreadPoolExecutor(2) as pool:
        places = (Path(outside, str(n)) for n in range(len(cases)))
        outputs = list(pool.map(_fail, (command for _, command in cases), places))
    failed = [(*case, out) for case, out in zip(cases, outputs, strict=True) if out is not None]
    hinted = anyio.run(_hinted, scratch, [(_spelled_out(c), out) for _, c, out in failed])
    pairs = [(label, hint) for (label, _, _), hint in zip(failed, hinted, strict=True)]
    false = [hint for label, hint in pairs if hint not in (None, label)]
    missed = [label for label, hint in pairs if label not in ("-", hint)]
    covered = sum(label != "-" for label, _ in pairs)
    lessons = f"{len(rows('hint_lessons.txt', 3))} lessons"
    yield Figure(f"Real failures, {name}", len(pairs), "commands", lessons, at_least=at_least)
    share = 100 * len(false) / len(pairs)
    yield Figure("False hints", share, "%", f"{len(false)}: {', '.join(false)}", at_most=2)
    about = f"{covered - len(missed)} of {covered}; missed: {', '.join(missed)}"
    yield Figure(
        "True hints, where a lesson applies", 100 - 100 * len(missed) / covered, "%", about
    )


def measure(scratch):
    yield from _figures(scratch / "a", "used to tune the rule", rows("hint_failures.txt", 2), 200)
    yield from _figures(scratch / "b", "held out", rows("hint_failures_held_out.txt", 2), 80)
