"""Where the person keeps what lets them sign commits, act on a forge, and use their clients.

No program in a copy may see these, and no agent of a run. dsh itself keeps from them any variable
whose name has KEY, PASSWORD, SECRET or TOKEN.
"""

import os
import re
import sys
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path

_IN_HOME = (
    ".ssh",
    ".gnupg",
    ".git-credentials",
    ".git-credential-cache",
    ".netrc",
    ".gcm",
    ".1password",
    "snap/gh",
    "snap/glab",
    "Library/Application Support/glab-cli",
    "Library/Group Containers/2BUA8C4S2C.com.1password",
)
_IN_CONFIG = ("gh", "glab-cli", "hub", "git/credentials")
_AGENTS_IN_RUNTIME = ("gnupg", "keyring", "gcr", "ssh-agent.socket", "openssh_agent")
# Each of these holds a path. Through the last, VS Code gives its terminals the person's logins.
_PATH_VARIABLES = (
    "SSH_AUTH_SOCK",
    "GNUPGHOME",
    "GH_CONFIG_DIR",
    "GLAB_CONFIG_DIR",
    "NETRC",
    "VSCODE_GIT_IPC_HANDLE",
)
_CLOUD_VARIABLES = (
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS",
)
_SERVED_BY_A_CLOUD = re.compile(r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)|amazon-bedrock")
# GitLab's CI puts its job's token into the address of the repository.
_TOKEN_VARIABLE = re.compile(
    r"(.*_)?(PAT|JWT)(_.*)?|CI_REPOSITORY_URL|GIT_CONFIG_PARAMETERS|ANTHROPIC_CUSTOM_HEADERS"
)
_IDENTITY_FILE = re.compile(r"^[ \t]*IdentityFile[ \t=]+(.+)", re.IGNORECASE | re.MULTILINE)


def paths() -> list[Path]:
    """Return the files, folders and sockets, whether or not they exist."""
    home = Path.home()
    configs = dict.fromkeys([home / ".config", _folder("XDG_CONFIG_HOME", home / ".config")])
    found = [home / name for name in _IN_HOME]
    found += [config / name for config in configs for name in _IN_CONFIG]
    found.append(_folder("XDG_CACHE_HOME", home / ".cache") / "git" / "credential")
    if sys.platform == "linux":
        runtime = _folder("XDG_RUNTIME_DIR", Path(f"/run/user/{os.getuid()}"))
        found += [runtime / name for name in _AGENTS_IN_RUNTIME]
    named = (Path(os.environ.get(name, "")) for name in _PATH_VARIABLES)
    found += [each for each in named if can_be_hidden(each)]
    found += [*_client_logins(), *_cloud_logins()]
    # A manager of dotfiles keeps the files themselves elsewhere, and leaves links in their place.
    further = [*_ssh_keys(home), *(it for folder in found for it in _targets_of_links(folder))]
    return found + [each for each in further if can_be_hidden(each) and os.path.isfile(each)]  # noqa: PTH113


def client_homes() -> tuple[Path, Path]:
    """Return the folders in which Claude Code and Codex keep their settings and conversations."""
    home = Path.home()
    return _folder("CLAUDE_CONFIG_DIR", home / ".claude"), _folder("CODEX_HOME", home / ".codex")


def _cloud_logins() -> list[Path]:
    """Return the logins for clouds, if a client uses one. Otherwise a check may need them."""
    claude, codex = client_homes()
    settings = list(os.environ)
    for file in (claude / "settings.json", codex / "config.toml"):
        with suppress(OSError):
            settings.append(file.read_text(encoding="utf-8", errors="replace"))
    if not _SERVED_BY_A_CLOUD.search(" ".join(settings)):
        return []
    usual = (Path.home() / name for name in (".aws", ".azure", ".config/gcloud"))
    named = (Path(os.environ.get(name, "")) for name in _CLOUD_VARIABLES)
    return [*usual, *filter(can_be_hidden, named)]


def _client_logins() -> list[Path]:
    """Return the files of Claude Code and Codex that can hold a login or a key."""
    claude, codex = client_homes()
    return [
        Path.home() / ".claude.json",
        *(claude / it for it in (".credentials.json", ".claude.json", "settings.json", "backups")),
        *(codex / it for it in ("auth.json", "config.toml", ".env", "shell_snapshots")),
        # A conversation holds whatever its agent has read.
        *(claude / it for it in ("projects", "history.jsonl")),
        *(codex / it for it in ("sessions", "archived_sessions", "history.jsonl")),
    ]


def _targets_of_links(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [Path(os.path.realpath(each)) for each in entries if each.is_symlink()]
    return []


def _ssh_keys(home: Path) -> list[Path]:
    """Return the keys that the person's settings of SSH name."""
    with suppress(OSError):
        text = (home / ".ssh" / "config").read_text(encoding="utf-8", errors="replace")
        return [path_from(each.replace("%d", "~")) for each in _IDENTITY_FILE.findall(text)]
    return []


def path_from(written: str) -> Path:
    """Return the path that a setting means, which may be in quotes or start with `~`."""
    return Path(os.path.expanduser(written.strip().strip("'\"")))  # noqa: PTH111


def can_be_hidden(path: Path) -> bool:
    """Return whether a path that a setting names is one that programs can do without."""
    return path.is_absolute() and not (Path.home().is_relative_to(path) or path == Path(os.devnull))


def _folder(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual)


def token_variables() -> list[str]:
    """Return the variables that hold a forge's or a client's key under a name that dsh lacks."""
    of_codex = _codex_key_variables(client_homes()[1])
    return [name for name in os.environ if _TOKEN_VARIABLE.fullmatch(name) or name in of_codex]


@cache
def _codex_key_variables(codex_home: Path) -> frozenset[str]:
    """Return the variables from which Codex's providers take a key or a header."""
    names = []
    for folder in (codex_home, Path("/etc/codex")):
        with suppress(OSError, ValueError, AttributeError, RecursionError):
            config = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8-sig"))
            for each in config.get("model_providers", {}).values():
                names += [each.get("env_key"), *each.get("env_http_headers", {}).values()]
    return frozenset(map(str, filter(None, names)))


def variables() -> list[str]:
    """Return those variables, and the ones that lead to an agent or to a program that logs in."""
    return [*_PATH_VARIABLES, "GIT_ASKPASS", "SSH_ASKPASS", *token_variables()]
