"""Checks the paths that a claim asks for against other domains' paths, and stores them.

Paths are patterns as in `.gitignore`. They are refused if they partly overlap another domain's.
They may lie wholly inside a wider domain's, if its owner or the person agrees.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, DomainKey, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, some_of
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.domains import checkout_files, edit_rules, ownership, patterns
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Plan:
    """The paths that a domain is to get, and how they relate to the other domains'."""

    key: DomainKey
    paths: list[str]
    compared_with: list[Domain]
    """The project's other domains, as they were when these paths were compared with theirs."""
    wider: list[Domain]
    """The other domains whose paths contain these."""
    already_agreed: list[DomainKey]
    """The keys of the wider domains that need no asking, since this one already had the files."""
    unmatched: list[str]
    """The patterns that match no file yet."""
    ignores_case: bool

    def lacking_consent(self, caller: SessionId) -> list[Domain]:
        """Return the wider domains that the caller may not take files from without approval."""
        if caller == PERSON:
            return []
        return [
            each
            for each in self.wider
            if each.key not in self.already_agreed and each.owner != caller
        ]

    def need(self, wider: Domain) -> Need:
        """Return the approval that is needed to take these paths out of a wider domain."""
        about = {"paths": ", ".join(self.paths), "domain": self.key, "wider": wider.key}
        return Need(
            "force_claim",
            about,
            lambda: _("take {paths} for {domain}, out of the domain {wider}", **about),
        )


def _intersect(ours: list[str], theirs: list[str], owned: list[str]) -> tuple[list[str], bool]:
    """Return paths that both lists of patterns own, and whether ours lie strictly inside theirs.

    Patterns are compared on sample paths, and on `owned`, the real files that ours match.
    """
    our_samples = [*owned, *patterns.examples(ours, theirs)]
    their_samples = list(patterns.examples(theirs, ours))
    both = [each for each in our_samples if patterns.matches(theirs, each)]
    theirs_in_ours = [each for each in their_samples if patterns.matches(ours, each)]
    is_inside = len(both) == len(our_samples) and len(theirs_in_ours) < len(their_samples)
    return both + theirs_in_ours, is_inside


def _folded(texts: Iterable[str] | None, ignores_case: bool) -> list[str]:
    return [each.lower() if ignores_case else each for each in texts or ()]


def _overlap(other: Domain, path: str) -> Refusal:
    message = _(
        "These paths overlap those of the domain {domain}, {paths}, as in {path}. Leave that out "
        "with a ! pattern, or ask its owner to. A pattern that does not start with / may match in "
        "every folder.",
        domain=other.key,
        paths=compact_json(other.paths),
        path=path,
    )
    return Refusal("conflict", message, conflict=True, overlaps=other.key)


def _compare(
    key: DomainKey, own: Domain | None, paths: list[str], others: list[Domain], roots: set[str]
) -> Plan:
    """Compare paths with the other domains', on the files under `roots`, and refuse an overlap.

    `own` is the domain as it is now, if it exists.
    """
    ignores_case = any(map(edit_rules.ignores_case, roots))
    folded = partial(_folded, ignores_case=ignores_case)
    ours = folded(paths)
    real = folded({path for root in roots for path in checkout_files.listed(root)})
    owned = sorted(file for file in real if patterns.matches(ours, file))
    wider = []
    already_agreed = []
    for other in others:
        # A domain's `inside` lists the wider domains that its paths were taken out of.
        if key in (other.inside or ()):
            continue  # The other domain was carved out of this one, and keeps its files.
        both, is_inside = _intersect(ours, folded(other.paths), owned)
        if not both:
            continue
        taken_before = folded(own.paths) if own and other.key in (own.inside or ()) else []
        if all(patterns.matches(taken_before, each) for each in both):
            already_agreed.append(other.key)
        elif not is_inside:
            raise _overlap(other, both[0])
        wider.append(other)
    unmatched = []
    for given, pattern in zip(paths, ours, strict=True):
        is_exclusion = pattern.startswith("!")
        if not is_exclusion and not any(patterns.matches([pattern], file) for file in owned):
            unmatched.append(given)
    return Plan(key, paths, others, wider, already_agreed, unmatched, ignores_case)


def _others(tx: Transaction, key: DomainKey) -> list[Domain]:
    return [each for each in ownership.with_paths(tx, key.partition(":")[0]) if each.key != key]


async def plan(call: Call, key: DomainKey, paths: list[str] | None) -> Plan | None:
    """Check the paths that a domain asks for. Return None if its paths would stay as they are."""
    if paths is None:
        return None
    own = await call.store.read(ownership.find, key)
    if own and paths == own.paths:
        return None
    if paths and not any(patterns.examples(paths)):
        raise Refusal("invalid-argument", _("paths: these patterns own no file."))
    others = await call.store.read(_others, key)
    roots = await call.store.read(edit_rules.roots_of, call.settings, key.partition(":")[0])
    absolute = [each for each in paths for root in roots if each.startswith(f"{root}/")]
    if absolute:
        raise Refusal(
            "invalid-argument",
            _("paths: write {path} from the repository's root.", path=absolute[0]),
        )
    return await to_thread.run_sync(_compare, key, own, paths, others, roots)


def lacks_consent(plan: Plan, wider: Domain) -> Refusal:
    """Return the refusal for paths inside another's domain, which says how to get consent."""
    # These are the wider domain's patterns with ours excluded, such as `["src/", "!src/api/"]`.
    left_out = [*(wider.paths or ()), *(f"!{it}" for it in plan.paths if not it.startswith("!"))]
    message = _(
        "These paths lie inside the domain {domain}. Ask its owner, {owner}, to give them up by "
        "claiming it again with paths {paths}. Or use claim_domain with force, which asks the "
        "person.",
        domain=wider.key,
        owner=wider.owner,
        paths=compact_json(left_out),
    )
    return Refusal("conflict", message, conflict=True, overlaps=wider.key)


def require_current(tx: Transaction, plan: Plan) -> None:
    """Refuse if the paths overlap those of a domain that has changed since the plan was made.

    Planning reads the disk, so it happens before the transaction, and others may claim between.
    """
    ours = _folded(plan.paths, plan.ignores_case)
    for other in _others(tx, plan.key):
        if other in plan.compared_with:
            continue
        both, _is_inside = _intersect(ours, _folded(other.paths, plan.ignores_case), owned=[])
        if both:
            raise _overlap(other, both[0])


def apply(tx: Transaction, plan: Plan, by: SessionId) -> list[str]:
    """Store the planned paths, and return a warning if any pattern matches no file."""
    require_current(tx, plan)
    ownership.set_paths(tx, plan.key, plan.paths, [each.key for each in plan.wider])
    audit.record(tx, by, "set paths", f"{plan.key}: {', '.join(plan.paths) or 'none'}")
    if not plan.unmatched:
        return []
    names = some_of(plan.unmatched, 10)
    has_brackets = "[" in names or "{" in names
    syntax = _(" Write a bracket as \\[. Braces are not expanded.") if has_brackets else ""
    return [_("No file matches {names} yet.{syntax}", names=names, syntax=syntax)]
