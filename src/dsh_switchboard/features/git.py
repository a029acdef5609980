"""The read-only git tools. Git runs in dsh's sandbox, since a repository can name programs."""

import os
import re
import shutil
import subprocess
from typing import Annotated

import anyio
from pydantic import AfterValidator, Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt, leading
from dsh_switchboard.core.text import one_line
from dsh_switchboard.core.tools import IN_DSH, tool
from dsh_switchboard.services.hub import Call, Feature

_SECONDS = 30
_READ_BYTES = 128 * 1024
# These keep git's output plain, and keep git from writing or from starting other programs.
_OPTIONS = (
    "--no-pager",
    "--no-optional-locks",
    "-c",
    "core.quotePath=false",
    "-c",
    "core.fsmonitor=",
    "-c",
    "color.ui=never",
    "-c",
    "log.showSignature=false",
)
# These keep git from running the diff programs that a repository's configuration can name.
_PLAIN_PATCH = ("--no-ext-diff", "--no-textconv")
# Git gets only these variables, since the sidecar's own environment holds keys and passwords.
_INHERITED = ("PATH", "HOME", "USERPROFILE", "SYSTEMROOT", "XDG_CONFIG_HOME")


def _check_ref(ref: str) -> str:
    if ref.startswith("-") or re.search(r"[\x00-\x1f]", ref):
        raise ValueError("is not a revision")
    return ref


Ref = Annotated[Name, AfterValidator(_check_ref)]


class Output(Receipt):
    text: str
    truncated: bool


async def _run(call: Call, *arguments: str) -> tuple[int, bytes]:
    """Run git, and return its exit code and as much of its output as a result could hold."""
    git = shutil.which("git")
    if git is None:
        raise Refusal("git-missing", "git is not installed. Install it to use the git tools.")
    try:
        command = await call.host.agents.confine(call.session_id, [git, *_OPTIONS, *arguments])
    except Refusal as refusal:
        if refusal.reason != "SANDBOX_UNAVAILABLE":
            raise
        message = "The git tools need dsh's sandbox. On Linux, install bubblewrap and restart dsh."
        raise Refusal("sandbox-unavailable", message) from None
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    output = bytearray()
    with anyio.move_on_after(_SECONDS):
        async with await anyio.open_process(
            command,
            cwd=call.cwd,
            # An empty list of allowed protocols keeps git from fetching anything.
            env=environment | {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": ""},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout
            async for chunk in process.stdout:
                output += chunk
                if len(output) > _READ_BYTES:
                    process.kill()
                    return 0, bytes(output)  # Output that is merely long is no failure.
            return await process.wait(), bytes(output)
    raise Refusal("git-failed", f"git did not finish in {_SECONDS} s.")


async def _git(call: Call, *arguments: str, refs: tuple[str | None, ...] = ()) -> Output:
    """Run a git command on some revisions, after checking the repository and each revision."""

    async def output_of(reason: str, *command: str) -> bytes:
        code, output = await _run(call, *command)
        if code:
            raise Refusal(reason, one_line(output.decode(errors="replace"), 400))
        return output

    named = [ref for ref in refs if ref]
    await output_of("not-a-repository", "rev-parse", "--git-dir")
    # Given two names that are not revisions, `git diff` would compare any two files.
    for ref in named:
        await output_of("bad-ref", "rev-parse", ref, "--")
    output = await output_of("git-failed", *arguments, *named, "--")
    text = output.decode(errors="replace")
    shown = leading(text)
    return Output(text=shown, truncated=len(shown) < len(text) or len(output) > _READ_BYTES)


@tool(IN_DSH, concurrent=True)
async def git_status(call: Call, args: Arguments) -> Output:
    """ "What has changed?" The branch and the changed files."""
    return await _git(call, "status", "--short", "--branch")


class Log(Arguments):
    count: Annotated[int, clamped(30, 200)] = 30
    ref: Ref | None = None
    graph: bool = False


@tool(IN_DSH, concurrent=True)
async def git_log(call: Call, args: Log) -> Output:
    """ "Show recent commits", one to a line."""
    options = ["--oneline", "--decorate", f"--max-count={args.count}"]
    if args.graph:
        options.append("--graph")
    if not args.ref:
        # A new repository has no HEAD yet, which should give an empty history and not an error.
        options += ["--ignore-missing", "HEAD"]
    return await _git(call, "log", *options, refs=(args.ref,))


class Diff(Arguments):
    ref: Ref | None = None
    ref_b: Ref | None = Field(None, description="Compared with ref.")
    staged: bool = False


@tool(IN_DSH, concurrent=True)
async def git_diff(call: Call, args: Diff) -> Output:
    """ "Show the diff": unstaged, staged, since ref, or from ref to refB."""
    if args.ref_b and (args.staged or not args.ref):
        raise Refusal("invalid-argument", "refB needs ref, and does not go with staged.")
    staged = ["--staged"] if args.staged else []
    return await _git(call, "diff", *_PLAIN_PATCH, *staged, refs=(args.ref, args.ref_b))


class Show(Arguments):
    ref: Ref


@tool(IN_DSH, concurrent=True)
async def git_show(call: Call, args: Show) -> Output:
    """ "Show that commit": its message, files and patch."""
    return await _git(call, "show", "--stat", "--patch", *_PLAIN_PATCH, refs=(args.ref,))


FEATURE = Feature("git", [git_status, git_log, git_diff, git_show])
