"""Works out who may edit which file, from the paths that domains own.

`for_machine` builds the rules that the shim applies to dsh's sessions, and that `locate` applies
for the hooks of Claude Code and Codex. `foreign` checks a list of files that have been changed.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import normalized, one_line
from dsh_switchboard.host.edits import Claim, Root, Rules
from dsh_switchboard.services.domains import ownership, patterns
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.sessions import projects, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

# dsh keeps its worktrees in this folder. Each belongs to one session, so no domain owns its files.
COPIES = ".agents/worktrees/"

_compile_cached = lru_cache(maxsize=8192)(re.compile)


def foreign(
    tx: Transaction, project: str, lineage: Collection[SessionId], paths: list[str]
) -> list[tuple[Domain, list[str]]]:
    """Return the paths that belong to other sessions' domains, grouped by domain.

    `lineage` is the editing session and its ancestors, since a subagent may edit what they own.
    """
    domains = ownership.with_paths(tx, project)
    found = defaultdict(list)
    for path in paths:
        domain = next((each for each in domains if patterns.matches(each.paths or [], path)), None)
        if domain and domain.owner not in lineage:
            found[domain.key].append(path)
    return [(each, found[each.key]) for each in domains if each.key in found]


def absence(owner: Session | None) -> str | None:
    """Return why a domain's owner cannot be reached, or None if it is loaded."""
    if owner is None or owner.gone:
        return "gone"
    if owner.archived:
        return "archived"
    return None if owner.live else "offline"


def whose(tx: Transaction, domain: Domain) -> str:
    """Tell a model who owns a file and how to get it changed. The text follows the file's name."""
    owner = roster.find(tx, domain.owner or "")
    name = f"{one_line(owner.title, 80)} ({owner.id})" if owner and owner.title else domain.owner
    text = f"belongs to the domain {domain.key}, which {name} owns."
    # The call is left unclosed, so that another argument can be added below.
    ask = f'send_to_domain(target: "{domain.key}", expectReply: true'
    release = "ask the person to release the domain, which frees its files."
    state = absence(owner)
    if state is None:
        return f"{text} Ask the owner to make the change: {ask})."
    if state == "offline":
        return f"{text} The owner is offline. Ask it with {ask}, wake: true), or {release}"
    return f"{text} The owner is {state}, so {release}"


def ignores_case(root: str) -> bool:
    """Say whether the file system at `root` treats upper and lower case as the same."""
    try:
        return root.swapcase() != root and Path(root).samefile(root.swapcase())
    except OSError:
        return False


def roots_of(tx: Transaction, settings: Settings, project: str) -> set[str]:
    """Return the real paths of the project's checkouts on this machine.

    These are its main checkouts, its folders in `[projects]`, and each checkout in which a session
    was opened or to which one has moved. A move into a team's copy or dsh's worktree adds none.
    """
    opened = roster.workspaces_on(tx, settings.machine_name, project)
    configured = [str(path) for path, name in settings.projects.items() if name == project]
    opened_elsewhere = [
        each for each in opened if not any(Path(each).is_relative_to(top) for top in configured)
    ]
    moved_to = [
        each
        for each in roster.directories_on(tx, settings.machine_name, project)
        if not projects.origin_of_copy(Path(each)) and projects.of(tx, settings, each) == project
    ]
    checkouts = (
        projects.checkout_root(each) for each in (*opened_elsewhere, *configured, *moved_to)
    )
    return set(map(os.path.realpath, (*checkouts, *projects.main_checkouts(tx, project))))


def for_machine(tx: Transaction, settings: Settings) -> Rules:
    """Build the rules for each project that has owned files, with its checkouts on this machine."""
    claims: defaultdict[str, list[Claim]] = defaultdict(list)
    for domain in ownership.with_paths(tx):
        assert domain.owner and domain.paths
        last_first = [patterns.compiled(each) for each in reversed(domain.paths)]
        claims[domain.project].append(
            Claim(
                owner=domain.owner,
                patterns=[(regex.pattern, owns) for regex, owns in last_first],
                refusal=f"{whose(tx, domain)} Do not change it in another way.",
            )
        )
    roots = [
        Root(path=path, project=project, ignores_case=ignores_case(path))
        for project in claims
        for path in roots_of(tx, settings, project)
    ]
    # The longest path comes first, so that a checkout inside another is matched before that one.
    roots.sort(key=lambda root: (-len(root.path), root.path))
    return Rules(roots=roots, claims=claims, exempt=COPIES)


def _owns(claim: Claim, name: str, flags: re.RegexFlag) -> bool:
    """Say whether a claim owns a file. The first pattern to match decides, and may exclude it."""
    for source, owns in claim.patterns:
        if _compile_cached(source, flags).search(name):
            return owns
    return False


def locate(rules: Rules, path: str) -> tuple[Root, str, Claim | None] | None:
    """Return a file's checkout, its path within that, and the claim that owns it, if any.

    The result is None for a file that is exempt or outside every checkout in the rules. The shim
    has the same logic for dsh's sessions.
    """
    real = normalized("NFC", Path(os.path.realpath(path)).as_posix())
    for root in rules.roots:
        flags = re.DOTALL
        if root.ignores_case:
            flags |= re.IGNORECASE
        start = re.escape(normalized("NFC", Path(root.path).as_posix()).rstrip("/"))
        if found := re.fullmatch(f"{start}(?:/|$)(.*)", real, flags):
            name = found[1]
            is_in_exempt_folder = re.match(re.escape(rules.exempt), f"{name}/", flags)
            if is_in_exempt_folder:
                return None
            claims = (claim for claim in rules.claims[root.project] if _owns(claim, name, flags))
            return root, name, next(claims, None)
    return None
