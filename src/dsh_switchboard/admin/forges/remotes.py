"""Chooses, from git's settings, the remote that has the base and the remote to push to."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dsh_switchboard.admin.forges.target import Remote
from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, some_of
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces.git_config import GitConfig
from dsh_switchboard.services.workspaces.reading_git import read_only_git

# This matches git's short form for SSH, as in `git@github.com:acme/shop.git`.
_SHORT_SSH = re.compile(r"(?:[^/@]+@)?([^/:@]{2,}):(?!//|:)(.*)")
_HOST = re.compile(r"[a-z0-9][a-z0-9._-]*")
_PATH = re.compile(r"\w[\w.+-]*(?:/(?!\.\.?(?:/|$))[\w.+-]+)+")


@dataclass(frozen=True)
class Address:
    """The place of a repository on a server."""

    host: str
    path: str
    is_ssh: bool


def address_in(url: str) -> Address | None:
    """Take a remote's address apart, or return None if it is no repository's on a server."""
    if short := _SHORT_SSH.fullmatch(url):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host, path = parts.hostname or "", parts.path.strip("/").removesuffix(".git")
    if not (_HOST.fullmatch(host) and _PATH.fullmatch(path)):
        return None
    return Address(host, path, is_ssh="ssh" in parts.scheme)


def upstream_of(top: Path, base: str) -> str | None:
    """Return the branch that a name such as `HEAD` means, as a full ref, if it means one."""
    asked = ("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", base)
    ref = read_only_git(top, *asked).strip()
    return ref if ref.startswith(("refs/heads/", "refs/remotes/")) else None


class Remotes:
    """A checkout's remotes, as they apply to work that started from the branch `upstream`."""

    def __init__(self, top: Path, upstream: str | None) -> None:
        self._top, self._config = top, GitConfig.read(top)
        named = (re.fullmatch(r"remote\.(.+)\.url", each.key) for each in self._config.settings)
        self._names = list(dict.fromkeys(found[1] for found in named if found))
        self._local = self._tracked = None
        self.base_branch: str | None = None
        """The name that the base has on its remote. It is None for a tag or a bare commit."""
        if upstream and upstream.startswith("refs/heads/"):
            self._local = self.base_branch = upstream.removeprefix("refs/heads/")
            if (tracked := self._config.get(f"branch.{self._local}.remote")) in self._names:
                merge = self._config.get(f"branch.{self._local}.merge", upstream)
                self._tracked, self.base_branch = tracked, merge.removeprefix("refs/heads/")
        elif upstream:
            for name in sorted(self._names, key=len):
                if upstream.startswith(prefix := f"refs/remotes/{name}/"):
                    self._tracked, self.base_branch = name, upstream.removeprefix(prefix)

    @property
    def for_push(self) -> Remote:
        own = self._config.get(f"branch.{self._local}.pushremote") if self._local else ""
        name = own or self._config.get("remote.pushdefault") or self._usual()
        if explicit := self._first(f"remote.{name}.pushurl"):
            return self._remote(name, explicit, "insteadof")
        return self._remote(name, self._first(f"remote.{name}.url"), "pushinsteadof", "insteadof")

    @property
    def for_base(self) -> Remote:
        """The remote that has the issues and gets the pull request.

        `gh repo set-default` marks one in a fork's checkout, and `glab` does the same.
        """
        marked = (
            name
            for name in self._names
            for client in ("gh", "glab")
            if self._config.get(f"remote.{name}.{client}-resolved") == "base"
        )
        name = next(marked, None) or self._usual()
        return self._remote(name, self._first(f"remote.{name}.url"), "insteadof")

    def _usual(self) -> str:
        if self._tracked:
            return self._tracked
        if "origin" in self._names:
            return "origin"
        if len(self._names) == 1:
            return self._names[0]
        if (default := self._config.get("remote.pushdefault")) in self._names:
            return default
        if not self._names:
            message = _("The repository has no remote. Add one with `git remote add origin URL`.")
            raise Refusal("no-remote", message)
        raise Refusal(
            "no-remote",
            _(
                "It is unclear which remote is meant: {names}. Choose one with `git config "
                "remote.pushDefault NAME`.",
                names=some_of(self._names),
            ),
        )

    def _first(self, key: str) -> str:
        return next((each.value for each in self._config.settings if each.key == key), "")

    def _remote(self, name: str, written: str, *rewritings: str) -> Remote:
        if not written:
            message = _(
                "Git's settings name a remote {name} that does not exist.",
                name=repr(one_line(name, 80)),
            )
            raise Refusal(
                "no-remote", _("{message} Add it with `git remote add`.", message=message)
            )
        url = next(filter(None, (self._rewritten(written, kind) for kind in rewritings)), written)
        return Remote(name=name, url=self._anchored(name, url), written=written)

    def _rewritten(self, url: str, kind: str) -> str | None:
        """Apply the longest rule of a kind, as in `url.BASE.insteadOf`, if one matches."""
        rules = [
            each
            for each in self._config.settings
            if re.fullmatch(rf"url\..+\.{kind}", each.key) and url.startswith(each.value)
        ]
        if not rules:
            return None
        rule = max(rules, key=lambda each: len(each.value))
        return rule.key.removeprefix("url.").removesuffix(f".{kind}") + url[len(rule.value) :]

    def _anchored(self, name: str, url: str) -> str:
        """Make the address of a folder absolute, and refuse one whose hooks an agent can write."""
        if url.startswith("file://"):
            url = "/" + unquote(url.removeprefix("file://")).partition("/")[2]
        elif "://" in url or "::" in url or _SHORT_SSH.fullmatch(url):
            return url
        folder = Path(os.path.realpath(self._top / os.path.expanduser(url)))  # noqa: PTH111
        asked = ("rev-parse", "--path-format=absolute", "--git-common-dir")
        git_dir = Path(read_only_git(self._top, *asked).removesuffix("\n"))
        checkouts = [self._top, git_dir, *projects.checkouts_of(git_dir)]
        writable = [each for each in checkouts if not Path.home().resolve().is_relative_to(each)]
        writable.append(places.data_directory())
        if any(folder.is_relative_to(each) for each in writable):
            raise Refusal(
                "no-remote",
                _(
                    "The remote {name} is the folder {folder}, in which an agent can write hooks "
                    "that a push would run. Move it out of there, or push the branch yourself.",
                    name=name,
                    folder=folder,
                ),
            )
        return str(folder)
