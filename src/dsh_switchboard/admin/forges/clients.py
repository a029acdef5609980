"""Finds the repository on a forge that a remote stands for, and the client that serves it.

A client sends the token in its environment to any host that it is given, and a session can change a
remote's address. So a host is used only if it is well known, or the person has named it themselves.
"""

import os
import re
from collections.abc import Iterator

from dsh_switchboard.admin.forges import programs
from dsh_switchboard.admin.forges.forge import Forge
from dsh_switchboard.admin.forges.github import GitHub
from dsh_switchboard.admin.forges.gitlab import GitLab
from dsh_switchboard.admin.forges.remotes import address_in
from dsh_switchboard.admin.forges.target import Client, Project, Remote
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program

_SECONDS = 30
_WELL_KNOWN: dict[str, Client] = {"github.com": "gh", "gitlab.com": "glab"}
_OTHER_NAMES = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
}
_HOST_VARIABLES: dict[str, Client] = {"GH_HOST": "gh", "GITLAB_HOST": "glab"}
_LOGIN_CHECKS: dict[Client, str] = {"gh": "token", "glab": "status"}
_TOKENS = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN"),
)


def forge_of(project: Project) -> Forge:
    return GitHub(project.host) if project.client == "gh" else GitLab(project.host)


def project_of(remote: Remote) -> Project:
    host = None
    for host, path in _places(remote):
        if client := _client_for(host):
            return Project(client=client, host=host, path=path)
    if host is None:
        message = _(
            "The remote {name} is not on GitHub or GitLab. Only --push can use it.",
            name=remote.name,
        )
        raise Refusal("no-remote", message)
    raise Refusal(
        "forge-denied",
        _(
            "The remote {name} is on {host}, where neither gh nor glab is logged in. Run `gh auth "
            "login --hostname {host}` for GitHub, or the same with glab for GitLab.",
            name=remote.name,
            host=host,
        ),
    )


def _places(remote: Remote) -> Iterator[tuple[str, str]]:
    """Yield each host and path that a remote may mean. Its address may use a mirror or an alias."""
    for address in filter(None, map(address_in, dict.fromkeys((remote.written, remote.url)))):
        yield _OTHER_NAMES.get(address.host, address.host), address.path
        if address.is_ssh and (real := _behind_alias(address.host)) != address.host:
            yield _OTHER_NAMES.get(real, real), address.path


def _behind_alias(host: str) -> str:
    """Return the host that the person's SSH settings give for a name. That makes no connection."""
    if not (ssh := own_program("ssh")):
        return host
    with programs.private_folder() as folder:
        settings = programs.run([ssh, "-G", host], folder, seconds=_SECONDS).output
    found = re.search(r"^hostname (\w[\w.-]*)", settings, re.MULTILINE)
    return found[1].lower() if found else host


def _client_for(host: str) -> Client | None:
    if host in _WELL_KNOWN:
        return _WELL_KNOWN[host]
    for variable, client in _HOST_VARIABLES.items():
        if os.environ.get(variable, "").lower().rpartition("://")[2].strip("/ ") == host:
            return client
    with programs.private_folder() as folder:
        for client, check in _LOGIN_CHECKS.items():
            if program := own_program(client):
                words = [program, "auth", check, "--hostname", host]
                unset = dict.fromkeys(_TOKENS)
                if programs.run(words, folder, seconds=_SECONDS, variables=unset).code == 0:
                    return client
    return None
