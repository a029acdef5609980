"""Talks to a remote from a temporary repository that borrows the objects of the person's.

A session can write the checkout's git settings and hooks, and a push would run the programs that
they name, outside the sandbox. The temporary repository has no hooks and no files, and has only the
person's own settings. Nor has it any setting by which git would push more than it is told to.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dsh_switchboard.admin.forges import programs
from dsh_switchboard.admin.forges.target import Remote
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program
from dsh_switchboard.core.text import some_of
from dsh_switchboard.services.workspaces import lfs
from dsh_switchboard.services.workspaces.git_config import GitConfig
from dsh_switchboard.services.workspaces.reading_git import read_only_git

_ASK_SECONDS = 60
_TRANSFER_SECONDS = 1800
_REMOTE = "target"
_LEFT_OUT = re.compile(
    r"(include|includeif|remote|remotes|branch|push|url|submodule|hook|init|extensions)\."
    r"|core\.(bare|worktree|hookspath|fsmonitor|askpass)$|lfs\.storage$"
)
# These are taken from the repository's settings too, since none of them names a program.
_HARMLESS = re.compile(
    r"http\.(.+\.)?(extraheader|postbuffer|version)"
    r"|credential\.(.+\.)?(username|usehttppath)"
    r"|lfs\.(url|pushurl|(.+\.)?(access|locksverify))"
)
_FOR_ACCESS = re.compile(r"core\.sshcommand|credential\..*helper|http\..*(proxy|ssl\w+)")
_REFS = re.compile(r"^([0-9a-f]{40,64})\trefs/heads/(.+)$", re.MULTILINE)


class Pusher:
    """Git in the temporary repository. Use `pusher_for` to get one."""

    def __init__(self, top: Path, folder: Path) -> None:
        self._top, self._folder = top, folder
        config = GitConfig.read(top)
        facts = ("--path-format=absolute", "--git-common-dir", "--show-object-format")
        git_dir, hashing = read_only_git(top, "rev-parse", *facts).splitlines()
        self._lfs_store = lfs.store_of(config, Path(git_dir))
        self._config = config
        self._settings = [
            (each.key, each.value)
            for each in config.settings
            if _HARMLESS.fullmatch(each.key) or (each.is_personal and not _LEFT_OUT.match(each.key))
        ]
        self._settings += [
            ("core.hooksPath", str(folder / "no-hooks")),
            ("protocol.ext.allow", "never"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            ("lfs.allowIncompletePush", "false"),
        ]
        self._local("init", "--template=", f"--object-format={hashing}")
        objects = os.fsencode(Path(git_dir, "objects"))
        (folder / ".git/objects/info/alternates").write_bytes(objects + b"\n")
        if Path(git_dir, "shallow").is_file():
            shutil.copyfile(Path(git_dir, "shallow"), folder / ".git/shallow")

    def _git(
        self, remote: Remote | None, *words: str, feed: str = "", seconds: float = _ASK_SECONDS
    ) -> programs.Ran:
        settings = list(self._settings)
        if remote:
            settings.append((f"remote.{_REMOTE}.url", remote.url))
            for key in ("lfsurl", "lfspushurl"):
                if value := self._config.get(f"remote.{remote.name}.{key}"):
                    settings.append((f"remote.{_REMOTE}.{key}", value))
        variables: dict[str, str | None] = {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_PARAMETERS": None,
            "GIT_CONFIG_COUNT": str(len(settings)),
        }
        for number, (key, value) in enumerate(settings):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        command = [own_program("git") or "git", *words]
        return programs.run(command, self._folder, seconds=seconds, feed=feed, variables=variables)

    def _local(self, *words: str, feed: str = "") -> str:
        ran = self._git(None, *words, feed=feed)
        if ran.code != 0:
            raise Refusal(
                "git-failed",
                _("git {command} failed: {complaint}.", command=words[0], complaint=ran.complaint),
            )
        return ran.output

    def _failure(self, what: str, ran: programs.Ran) -> Refusal:
        message = _("{what}: {complaint}.", what=what, complaint=ran.complaint)
        unused = {
            each.key
            for each in self._config.settings
            if not each.is_personal and _FOR_ACCESS.fullmatch(each.key)
        }
        if unused:
            message += _(
                " The repository's own {settings} is not used, since a session could have written "
                "it. Set it in your global settings, if need be with includeIf.",
                settings=some_of(sorted(unused)),
            )
        elif re.search("prompts disabled|Permission denied|Host key verif|Authenticat", message):
            message += _(
                " Git must be able to log in unasked, with a credential helper or ssh-agent."
            )
        return Refusal("push-failed", message)

    def branches_of(self, remote: Remote) -> dict[str, str]:
        """Return the commit of each branch that the remote has now."""
        ran = self._git(remote, "ls-remote", "--heads", _REMOTE)
        if ran.code != 0:
            raise self._failure(_("The remote {name} cannot be read", name=remote.name), ran)
        return {name: commit for commit, name in _REFS.findall(ran.output)}

    def at_hand(self, commits: Collection[str]) -> set[str]:
        """Return those of the commits that need not be fetched."""
        feed = "".join(f"{each}\n" for each in commits)
        lines = self._local("cat-file", "--batch-check", feed=feed).splitlines()
        return {words[0] for words in map(str.split, lines) if words[1] == "commit"}

    def known_on(self, remote: Remote, branches: Mapping[str, str]) -> dict[str, str]:
        """Return a commit at hand for each branch of a remote: its tip, or the last one fetched."""
        prefix = f"refs/remotes/{remote.name}/"
        listed = read_only_git(
            self._top, "for-each-ref", "--format=%(refname) %(objectname)", prefix
        )
        fetched = dict(line.removeprefix(prefix).split(" ") for line in listed.split("\n") if line)
        here = self.at_hand(branches.values())
        known = {name: tip if tip in here else fetched.get(name) for name, tip in branches.items()}
        return {name: commit for name, commit in known.items() if commit}

    def fetch(self, remote: Remote, names: Collection[str], *options: str) -> None:
        """Fetch branches to look at. Nothing of them reaches the person's repository."""
        feed = "".join(f"refs/heads/{name}\n" for name in names)
        words = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--stdin", *options)
        ran = self._git(remote, *words, _REMOTE, feed=feed, seconds=_TRANSFER_SECONDS)
        if ran.code != 0:
            raise self._failure(_("The remote {name} cannot be read", name=remote.name), ran)

    def beyond(self, tips: Collection[str], others: Collection[str]) -> set[str]:
        """Return the commits that one of `tips` contains, and none of `others` does."""
        feed = "".join(f"{each}\n" for each in (*tips, *(f"^{each}" for each in others)))
        return set(self._local("rev-list", "--ignore-missing", "--stdin", feed=feed).split())

    def require_access(self, remote: Remote, commit: str, name: str) -> None:
        """Go through a push as far as the remote's consent, and send nothing."""
        refspec = f"{commit}:refs/heads/{name}"
        ran = self._git(remote, "push", "--dry-run", "--no-verify", _REMOTE, refspec)
        if ran.code != 0:
            raise self._failure(_("The remote {name} would not take a push", name=remote.name), ran)
        self._needs_lfs(commit)

    def _needs_lfs(self, commit: str) -> bool:
        if own_program("git-lfs"):
            return self._lfs_store.is_dir()
        search = ("grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes")
        if self._git(None, *search).code == 0:
            message = _(
                "The repository has files in LFS, and git-lfs is not installed. Install it."
            )
            raise Refusal("push-failed", message)
        return False

    def push(
        self, remote: Remote, commit: str, name: str, *, base: str, branches: Mapping[str, str]
    ) -> None:
        """Push one commit as the branch `name`, after its LFS objects. Never force.

        `branches` are the remote's. LFS reads `.lfsconfig` from `base`, which no agent has written.
        """
        ref = f"refs/heads/{name}"
        # Git leaves out only what a tip that is at hand contains. A partial clone lacks much of the
        # rest, so it needs the commits of the branches that have moved since it last fetched.
        if self._config.is_partial_clone:
            known_tips = self.known_on(remote, branches).items()
            moved = [each for each, at in known_tips if at != branches[each]]
            if moved:
                self.fetch(remote, moved, "--filter=blob:none")
        if self._needs_lfs(commit):
            known = self.known_on(remote, branches).items()
            refs = {ref: commit, **{f"refs/remotes/{_REMOTE}/{each}": at for each, at in known}}
            feed = "".join(f"update {each} {at}\n" for each, at in refs.items())
            self._local("update-ref", "--stdin", feed=feed)
            self._local("update-ref", "--no-deref", "HEAD", base)
            # In the environment, this would also apply to a remote that is a folder.
            self._local("config", "lfs.storage", str(self._lfs_store.parent))
            ran = self._git(remote, "lfs", "push", _REMOTE, name, seconds=_TRANSFER_SECONDS)
            if ran.code != 0:
                both = programs.Ran(ran.code, "", f"{ran.errors}\n{ran.output}")
                raise self._failure(_("The LFS files did not reach {name}", name=remote.name), both)
        words = ("push", "--no-verify", _REMOTE, f"{commit}:{ref}")
        ran = self._git(remote, *words, seconds=_TRANSFER_SECONDS)
        if ran.code is None:
            message = _(
                "The push to {name} may have failed: {complaint}.",
                name=remote.name,
                complaint=ran.complaint,
            )
            raise OutcomeUnknown("outcome-unknown", message)
        if ran.code != 0:
            raise self._failure(_("The remote {name} did not take the push", name=remote.name), ran)


@contextmanager
def pusher_for(top: Path) -> Iterator[Pusher]:
    with programs.private_folder() as folder:
        yield Pusher(top, folder)
