"""Runs git in dsh's sandbox, since a repository's config, hooks and filters can name programs."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, printable
from dsh_switchboard.host.commands import Command, Commands, Outcome
from dsh_switchboard.services.workspaces.surroundings import Surroundings, Variables, bash

_TIMEOUT_SECONDS = 600
# Of a longer output only the end is kept, and `Outcome.cut` is then set.
_KEPT_BYTES = 2 * 2**20
# These override the repository's config on every run.
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.quotePath": "false",
    # With other values of these, git overlooks files that have been edited.
    "core.ignoreStat": "false",
    "core.sparseCheckout": "false",
    "core.sparseCheckoutCone": "false",
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "core.untrackedCache": "false",
    "add.ignoreErrors": "false",
    "i18n.commitEncoding": "UTF-8",
    "color.ui": "never",
    "commit.gpgSign": "false",
    "merge.verifySignatures": "false",
    "log.showSignature": "false",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
    "diff.submodule": "short",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "checkout.workers": "0",
    "protocol.file.allow": "always",
}
_ENVIRONMENT: Variables = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    "LC_ALL": "C",
    # Git Bash would rewrite the arguments that look like paths.
    "MSYS_NO_PATHCONV": "1",
}


@dataclass(frozen=True)
class Git:
    """Git in one directory, in the sandbox. Call it with git's arguments: `await git("status")`.

    Several methods take `feed`, which goes to the command's standard input.
    """

    runner: Commands
    cwd: Path
    root: Path | None = None
    """The one directory that git may write, or None if it may write nothing."""
    surroundings: Surroundings = field(default_factory=Surroundings)
    env: dict[str, str] = field(default_factory=dict)
    """Further environment variables for git."""
    settings: dict[str, str] = field(default_factory=dict)
    """Further settings, which override all others."""

    @property
    def _search_path(self) -> str:
        """The PATH for git: directories that no session can write and that the sandbox shows."""
        return self.surroundings.without_other_trees(os.environ.get("PATH", os.defpath))

    @property
    def _program(self) -> list[str]:
        git = shutil.which("git", path=self._search_path)
        if git is None:
            raise Refusal("git-missing", _("git is not installed. Install it, and restart dsh."))
        words = [git, "--no-pager"]
        for key, value in (_SETTINGS | self.settings).items():
            words += ["-c", f"{key}={value}"]
        return words

    async def _run(
        self, name: str, argv: list[str], root: Path | None, feed: str | None = None
    ) -> Outcome:
        """Run a program in the sandbox, where it may write `root`. Errors call it "git `name`"."""
        self._require_directory()
        own = self.env | {"PATH": self._search_path}
        outcome = await self.runner.run(
            Command(
                argv=argv,
                cwd=str(self.cwd),
                root=str(root) if root else None,
                readable=[str(each) for each in self.surroundings.readable],
                hidden=[str(each) for each in self.surroundings.hidden],
                env=self.surroundings.variables() | _ENVIRONMENT | own,
                may_share_sandbox=True,
                input=feed,
                seconds=_TIMEOUT_SECONDS,
                kept_bytes=_KEPT_BYTES,
            )
        )
        if outcome.exit_code is None:
            raise Refusal("git-failed", _("git {name} was killed, or took too long.", name=name))
        return outcome

    def _require_directory(self) -> None:
        if not self.cwd.is_dir():
            raise Refusal("git-failed", _("{path} has gone.", path=self.cwd))

    async def attempt(self, *arguments: str, feed: str | None = None) -> Outcome:
        """Run git and return its outcome, even if it fails."""
        return await self._run(arguments[0], [*self._program, *arguments], self.root, feed)

    async def __call__(self, *arguments: str, feed: str | None = None) -> str:
        """Run git and return its output, or raise a refusal with git's error message."""
        outcome = await self.attempt(*arguments, feed=feed)
        if outcome.exit_code or outcome.cut:
            raise complaint(arguments[0], outcome)
        return outcome.stdout.removesuffix("\n")

    async def succeeds(self, *arguments: str) -> bool:
        return (await self.attempt(*arguments)).exit_code == 0

    async def paths(self, command: str, *arguments: str, feed: Iterable[str] = ()) -> list[str]:
        """Run a git command that lists paths or reads a list of them, and return what it lists.

        A name can be in any encoding, and a list of any length, so both pass through files rather
        than through the host. An exit code of 1 stands for an empty list.
        """
        argv = [*self._program, command, "-z", *arguments]
        data = b"".join(os.fsencode(name) + b"\0" for name in feed)
        run_arguments = 'exec "$@"'
        outcome, output = await self._through_files(command, run_arguments, argv, data)
        if outcome.exit_code not in (0, 1):
            raise complaint(command, outcome)
        # Each name ends in a NUL, so the last piece is empty.
        return [os.fsdecode(name) for name in output.split(b"\0")[:-1]]

    async def with_file(
        self,
        direction: Literal["<", ">"],
        file: Path,
        *arguments: str,
        feed: str | None = None,
        settings: Iterable[str] = (),
    ) -> None:
        """Run git with a file as its input or output. The file is opened in the sandbox."""
        line = f'exec {direction}"$1"; shift; exec "$@"'
        argv = [bash(), "-ec", line, "bash", str(file), *self._program, *settings, *arguments]
        outcome = await self._run(arguments[0], argv, self.root, feed)
        if outcome.exit_code:
            raise complaint(arguments[0], outcome)

    async def shell(self, script: str, *arguments: str | Path, feed: bytes = b"") -> bytes:
        """Run a fixed shell script in the same sandbox as git, and return its output.

        Use this to read or write a file that an agent could have named, or turned into a link.
        """
        words = [str(each) for each in arguments]
        outcome, output = await self._through_files("files", script, words, feed)
        if outcome.exit_code:
            raise Refusal("git-failed", one_line(outcome.stderr, 600))
        return output

    async def _through_files(
        self, name: str, script: str, arguments: list[str], feed: bytes
    ) -> tuple[Outcome, bytes]:
        """Run a script with its input and output in temporary files, and return the output too."""
        self._require_directory()
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temp,
            _exchange_file(self.root or Path(temp)) as (source, source_path),
            _exchange_file(self.root or Path(temp)) as (sink, sink_path),
        ):
            source.write(feed)
            source.flush()
            # The shell takes its input and output from its first two arguments, and drops those.
            # The word "bash" after the script fills `$0`.
            line = f'exec <"$1" >"$2"; shift 2; {script}'
            argv = [bash(), "-ec", line, "bash", source_path, sink_path, *arguments]
            return await self._run(name, argv, self.root or Path(temp)), sink.read()

    async def diff(self, *revisions: str, longest: int, only: Iterable[str] = ()) -> str:
        """Return a diff's summary and patch, cut to about `longest` characters.

        `only` names the files to show, if not all are wanted.
        """
        paths = [f":(top,literal){each}" for each in only]
        # The summary is 120 columns wide, with 80 for a name, and lists 100 files at most.
        plain = ("--no-ext-diff", "--no-textconv", "--stat=120,80,100")
        outcome = await self.attempt("diff", *plain, "--patch", *revisions, "--", *paths)
        if outcome.exit_code:
            raise complaint("diff", outcome)
        text = outcome.stdout
        if outcome.cut:
            # Only the end of the output was kept, so show the summary without the patch.
            text = await self("diff", *plain, *revisions, "--", *paths)
        is_whole = not outcome.cut and len(text) <= longest
        rest = "" if is_whole else f"\n(Cut. `git diff {' '.join(revisions)}` has all of it.)"
        # The diff is stored, and PostgreSQL's text cannot hold a NUL.
        return text[:longest].replace("\0", "\ufffd") + rest


@contextmanager
def _exchange_file(folder: Path) -> Iterator[tuple[BinaryIO, str]]:
    """Make a file that the sandbox can reach. It is kept open, so no link can take its place."""
    try:
        descriptor, path = tempfile.mkstemp(prefix=".git-data-", dir=folder)
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be written: {why}.", path=folder, why=error.strerror)
        ) from error
    try:
        with os.fdopen(descriptor, "r+b") as file:
            yield file, path
    finally:
        with suppress(OSError):
            Path(path).unlink()


def readable_name(path: str) -> str:
    """Return a file's name as text that can be stored and shown, whatever its encoding."""
    return printable(os.fsencode(path).decode(errors="backslashreplace"))


def complaint(command: str, outcome: Outcome) -> Refusal:
    """Return the refusal that reports a failed git command."""
    said = (
        _("its output is too long") if outcome.cut else (outcome.stderr or outcome.stdout[-2000:])
    )
    return Refusal(
        "git-failed", _("git {command} failed: {said}", command=command, said=one_line(said, 600))
    )
