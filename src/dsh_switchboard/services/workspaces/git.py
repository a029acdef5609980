"""Git in dsh's sandbox, since a repository's config, hooks and filters can all name programs."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line
from dsh_switchboard.host import Host
from dsh_switchboard.host.commands import Command, Outcome

_SECONDS = 600
_KEPT_BYTES = 2 * 2**20
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.quotePath": "false",
    "color.ui": "never",
    "commit.gpgSign": "false",
    "merge.verifySignatures": "false",
    "log.showSignature": "false",
    "rerere.enabled": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "checkout.workers": "0",
    "protocol.file.allow": "always",
}
_OPTIONS = ["--no-pager", *(word for each in _SETTINGS.items() for word in ("-c", "=".join(each)))]
_ENVIRONMENT: dict[str, str | None] = {
    **dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")),
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    "LC_ALL": "C",
}


@dataclass(frozen=True)
class Git:
    host: Host
    cwd: Path
    root: Path | None = None
    """The one directory that it may write."""
    readable: tuple[Path, ...] = ()
    env: dict[str, str] = field(default_factory=dict)

    async def attempt(self, *arguments: str, feed: str | None = None) -> Outcome:
        git = shutil.which("git")
        if git is None:
            raise Refusal("git-missing", "git is not installed. Install it, and restart dsh.")
        if not self.cwd.is_dir():
            raise Refusal("git-failed", f"{self.cwd} has gone.")
        outcome = await self.host.commands.run(
            Command(
                argv=[git, *_OPTIONS, *arguments],
                cwd=str(self.cwd),
                root=self.root and str(self.root),
                readable=[str(each) for each in self.readable],
                env=_ENVIRONMENT | self.env,
                input=feed,
                seconds=_SECONDS,
                kept_bytes=_KEPT_BYTES,
            )
        )
        if outcome.exit_code is None:
            raise Refusal("git-failed", f"git {arguments[0]} was killed, or took too long.")
        return outcome

    async def __call__(self, *arguments: str, feed: str | None = None) -> str:
        """Its output, or a refusal with its complaint."""
        outcome = await self.attempt(*arguments, feed=feed)
        if outcome.exit_code or outcome.cut:
            raise complaint(arguments[0], outcome)
        return outcome.stdout.removesuffix("\n")

    async def succeeds(self, *arguments: str) -> bool:
        return (await self.attempt(*arguments)).exit_code == 0

    async def paths(self, command: str, *arguments: str, feed: str | None = None) -> list[str]:
        """For commands that list paths, and exit with 1 when there are none."""
        outcome = await self.attempt(command, "-z", *arguments, feed=feed)
        if outcome.exit_code not in (0, 1) or outcome.cut:
            raise complaint(command, outcome)
        return outcome.stdout.split("\0")[:-1]

    async def diff(self, *revisions: str, longest: int) -> str:
        """The summary and the patch, cut to about `longest` characters."""
        plain = ("--no-ext-diff", "--no-textconv", "--stat=120,80,100")
        outcome = await self.attempt("diff", *plain, "--patch", *revisions, "--")
        if outcome.exit_code:
            raise complaint("diff", outcome)
        text = await self("diff", *plain, *revisions, "--") if outcome.cut else outcome.stdout
        is_whole = not outcome.cut and len(text) <= longest
        rest = "" if is_whole else f"\n(Cut. `git diff {' '.join(revisions)}` has all of it.)"
        return text[:longest].replace("\0", "\ufffd") + rest


def complaint(command: str, outcome: Outcome) -> Refusal:
    said = "its output is too long" if outcome.cut else outcome.stderr or outcome.stdout[-2000:]
    return Refusal("git-failed", f"git {command} failed: {one_line(said, 600)}")
