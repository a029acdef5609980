"""A reader of the manual: a home with nothing in it, a terminal, and a scripted provider."""

import json
import os
import re
import shutil
import sys
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from dsh_switchboard.core.files import write_file, write_json
from dsh_switchboard.harness.driver import eventually, offline_environment, offline_rows
from tests.manual import pages
from tests.manual.terminal import Terminal
from tests.support.dsh import WebCommand
from tests.support.launched import inherited_logins
from tests.support.providers import KEY_VARIABLES

TUTORIAL = "tutorial/first-run.md"
CHECKOUT = Path(__file__).parents[2]

# These are DeepSeek's list prices, pinned since those can follow the hour.
_PRICES = {
    "deepseek-official/deepseek-flash": {"input": 0.3, "output": 1.2},
    "deepseek-official/deepseek-v4-pro": {"input": 1.32, "output": 3.96},
}
_ID = re.compile(r"\b(team|sess|session|a|m)-([0-9a-f]{8})([0-9a-f-]*)")
_SHOWN_IDS = ("1a2b3c4d", "5e6f7a8b", "9c0d1e2f", "3a4b5c6d", "7e8f9a0b", "2c3d4e5f", "6a7b8c9d")


def _scripted_deepseek(model):
    """Return dsh's settings with the scripted model in DeepSeek's place, and nothing outbound."""
    *disabled, providers = offline_rows(model)
    deepseek = providers["config"]["providers"]["scripted"] | {
        "apiKeyEnv": "DEEPSEEK_API_KEY",
        "models": [{"id": "deepseek-flash"}, {"id": "deepseek-v4-pro"}],
    }
    default = {"provider": "deepseek-official", "model": "deepseek-flash"}
    return [
        *disabled,
        providers | {"config": {"providers": {default["provider"]: deepseek}}},
        {"id": "agent-default-model", "config": default},
    ]


class Reader:
    """Follows pages. Change `environment` before the first command, which opens the terminal."""

    def __init__(self, model, root, *, rewrites):
        self.model, self.home, self._rewrites = model, root / "you", rewrites
        self.shop = self.home / "shop"
        self.sessions = {}
        """The sessions that a page's prompts go to, by their titles."""
        self.shown_as = {str(self.home): "/home/you"}
        """Real texts, with what the manual shows in their place."""
        self._ids, self._real_ids = {}, {}
        self._terminal = None
        self._opened = ExitStack()
        self._own = self.home / ".dsh-switchboard"
        write_json(self._own / "dsh/profiles/web/cordis.patch.yml", _scripted_deepseek(model))
        write_file(self.home / ".gitconfig", "[user]\nname = You\nemail = you@example.com\n")
        self.command = self.home / ".local/bin/switchboard"
        self.command.parent.mkdir(parents=True)
        self.command.symlink_to(Path(sys.executable).with_name("switchboard"))
        inherited = offline_environment(self._own / "dsh")
        theirs = {"DSH_HOME", "DEEPSEEK_API_KEY", *KEY_VARIABLES, *inherited_logins()}
        self.environment = {
            name: value
            for name, value in inherited.items()
            if name not in theirs
            and not name.startswith(("XDG_", "GIT_AUTHOR", "MAKE", "GITHUB_", "PIPX_"))
        } | {
            "HOME": str(self.home),
            "XDG_DATA_HOME": str(self.home / ".local/share"),
            "PATH": f"{self.command.parent}{os.pathsep}{os.environ['PATH']}",
            "DEEPSEEK_API_KEY": "scripted",
            "DSH_SWITCHBOARD_MACHINE": "laptop",
            "DSH_SWITCHBOARD_PRICES": json.dumps(_PRICES),
            "BROWSER": "true",
            "GIT_PAGER": "cat",
            "READER_MARK": uuid.uuid4().hex,
        }

    def type(self, command, interrupt_at=None):
        """Run a command, and return its status and its output as the manual would show it."""
        if self._terminal is None:
            self._terminal = Terminal(self.home, self.environment)
            self._opened.callback(self._terminal.close)
        for real, shown in self.shown_as.items():
            command = command.replace(shown, real)
        command = _ID.sub(lambda found: self._real_ids.get(found[0], found[0]), command)
        status, printed = self._terminal.run(command, interrupt_at)
        return status, self.as_shown(printed)

    def restart_terminal(self, variables):
        """Go on in the shop, in a new terminal that also has these variables."""
        self._terminal.close()
        self._terminal = None
        self.environment |= variables
        self.environment["PATH"] = f"{self.command.parent}{os.pathsep}{self.environment['PATH']}"
        self.ok("cd ~/shop")

    def ok(self, command):
        status, printed = self.type(command)
        assert status == 0, f"$ {command}\n{printed}"
        return printed

    def as_shown(self, text):
        def steady_id(found):
            kind, start, rest = found.groups()
            known = self._ids.setdefault("session" if kind == "sess" else kind, [])
            if start not in known:
                known.append(start)
            shown = f"{kind}-{_SHOWN_IDS[known.index(start)]}{re.sub('[^-]', '0', rest)}"
            self._real_ids[shown] = found[0]
            return shown

        for real, shown in self.shown_as.items():
            text = text.replace(real, shown)
        # A link's secret is left out.
        return re.sub(r"(127\.0\.0\.1:\d+/)\S{16,}", r"\1…", _ID.sub(steady_id, text))

    def write(self, name, text):
        """Write a file, at a path from the terminal's directory or from `~`."""
        directory = self.ok("pwd").replace("/home/you", str(self.home))
        write_file(Path(directory, re.sub("^~", str(self.home), name)), text)

    def enter_clone(self):
        """Go into a copy of this checkout, which shares its `.venv`, and have no command yet."""
        self.command.unlink()
        clone = self.home / "switchboard"
        for name in ("src", "scripts"):
            shutil.copytree(CHECKOUT / name, clone / name, ignore=shutil.ignore_patterns("*.pyc"))
        for name in ("Makefile", "pyproject.toml", "constraints.txt", "README.md"):
            shutil.copy(CHECKOUT / name, clone)
        (clone / ".venv").symlink_to(sys.prefix)
        # Nothing may be installed into the environment that the tests are running in.
        self.ok("alias make='make --old-file=.venv/.product --old-file=.venv/.extras'")
        self.ok("cd switchboard")

    def make_shop(self):
        """Go into the tutorial's repository as it is before its run, with PLAN.md and a check."""
        self.ok("git init -q -b main shop && cd shop")
        for block in pages.blocks_of(TUTORIAL):
            if block.title:
                self.write(block.title, block.text)
        self.write(".gitignore", "__pycache__/\n")
        self.write("switchboard.toml", 'checks = ["python3 -m unittest"]\n')
        self.ok('git add . && git commit -q -m "Start the shop"')

    def open_chats(self, *titles):
        """Start `switchboard web`, with a session in the shop for each title, and return dsh.

        The manual knows the first as sess-1a2b3c4d, and the second as sess-5e6f7a8b.
        """
        patch = _scripted_deepseek(self.model)[:-1]
        dsh = WebCommand(self.model, self._own, patch=patch, env=self.environment)
        self._opened.enter_context(dsh)
        for title in titles:
            session = self.sessions[title] = dsh.session(self.shop, title)
            self.as_shown(f"{session.id} sess-{session.id.removeprefix('session-')[:8]}")
        return dsh

    def follow(self, page, *, before=None, failing=(), interrupting=None):
        """Do all that a page shows, and require that it shows what is printed.

        The options name commands by a part of their text. `before` has a function to call ahead of
        the first such command, `failing` those that may exit with 1, and `interrupting` the output
        at which the first such command gets a Ctrl-C.
        """
        before, interrupting = dict(before or {}), dict(interrupting or {})
        changed = []
        for block in pages.blocks_of(page):
            if block.title and (chat := re.match("(?:Chat: |对话：)(.*)", block.title)):
                self.sessions[chat[1]].prompt(block.text.strip())
            elif block.title:
                self.write(block.title, block.text)
            examples = pages.examples_in(block)
            for example in examples:
                for part in [part for part in before if part in example.command]:
                    before.pop(part)()
                part = next((part for part in interrupting if part in example.command), None)
                status, printed = self.type(example.command, interrupting.pop(part, None))
                may_fail = part is not None or any(each in example.command for each in failing)
                assert status == 0 or may_fail, f"$ {example.command}\n{printed}"
                if example.output is not None and not pages.agrees(example.output, printed):
                    assert self._rewrites, (
                        f"{page} shows other output. Run `make examples`.\n"
                        f"$ {example.command}\n{printed}"
                    )
                    example.output = pages.folded(printed)
            if block.language == "console":
                changed.append((block, examples))
        assert not (before or interrupting), f"{page} has no such command"
        if self._rewrites:
            pages.rewrite(page, changed)

    def close(self):
        self._opened.close()

        def end_what_is_left():
            mark = self.environment["READER_MARK"]
            left = [
                each
                for each in psutil.process_iter(["environ"])
                if (each.info["environ"] or {}).get("READER_MARK") == mark
            ]
            for each in left:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            return not left

        eventually(end_what_is_left)
