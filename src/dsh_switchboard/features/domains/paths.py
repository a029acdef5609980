"""Giving a domain its paths, unless they are another's."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, DomainKey, SessionId
from dsh_switchboard.core.text import compact_json, some_of
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.domains import checkout_files, edit_rules, ownership, patterns
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Plan:
    key: DomainKey
    paths: list[str]
    judged: list[Domain]
    """The project's other domains, as they were when these paths were compared with theirs."""
    wider: list[Domain]
    granted: list[DomainKey]
    """Those of `wider` out of which it takes nothing that it did not have."""
    unmatched: list[str]
    """The patterns that match no file yet."""
    ignores_case: bool

    def strangers(self, *consenting: SessionId) -> list[Domain]:
        """The wider domains whose owners have not agreed."""
        asked = (each for each in self.wider if each.key not in self.granted)
        return [] if PERSON in consenting else [it for it in asked if it.owner not in consenting]

    def need(self, wider: Domain) -> Need:
        taken = ", ".join(self.paths)
        return Need("force_claim", f"take {taken} for {self.key}, out of the domain {wider.key}")


def _shared(ours: list[str], theirs: list[str], owned: list[str]) -> tuple[list[str], bool]:
    """Paths that both own, and whether ours lie strictly inside theirs."""
    mine = [*owned, *patterns.examples(ours, theirs)]
    others = list(patterns.examples(theirs, ours))
    both = [each for each in mine if patterns.matches(theirs, each)]
    is_inside = len(both) == len(mine) and not all(patterns.matches(ours, it) for it in others)
    return both + [each for each in others if patterns.matches(ours, each)], is_inside


def _folded(texts: Iterable[str] | None, ignores_case: bool) -> list[str]:
    return [each.lower() if ignores_case else each for each in texts or ()]


def _overlap(other: Domain, path: str) -> Refusal:
    message = (
        f"These paths overlap those of the domain {other.key}, {compact_json(other.paths)}, "
        f"as in {path}. Leave that out with a ! pattern, or ask its owner to. A pattern that does "
        "not start with / may match in every folder."
    )
    return Refusal("conflict", message, conflict=True, overlaps=other.key)


def _judge(
    key: DomainKey, own: Domain | None, paths: list[str], others: list[Domain], roots: set[str]
) -> Plan:
    ignores_case = any(map(edit_rules.ignores_case, roots))
    folded = partial(_folded, ignores_case=ignores_case)
    ours, real = (
        folded(paths),
        folded({path for root in roots for path in checkout_files.listed(root)}),
    )
    owned, wider, granted = sorted(it for it in real if patterns.matches(ours, it)), [], []
    for other in (each for each in others if key not in (each.inside or ())):
        both, is_inside = _shared(ours, folded(other.paths), owned)
        had = folded(own.paths) if own and other.key in (own.inside or ()) else []
        if both and all(patterns.matches(had, each) for each in both):
            granted.append(other.key)
        elif both and not is_inside:
            raise _overlap(other, both[0])
        wider += [other] * bool(both)
    unmatched = [
        given
        for given, each in zip(paths, ours, strict=True)
        if not (each.startswith("!") or any(patterns.matches([each], it) for it in owned))
    ]
    return Plan(key, paths, others, wider, granted, unmatched, ignores_case)


def _others(tx: Transaction, key: DomainKey) -> list[Domain]:
    return [each for each in ownership.with_paths(tx, key.partition(":")[0]) if each.key != key]


async def plan(call: Call, key: DomainKey, paths: list[str] | None) -> Plan | None:
    """None if the paths stay as they are."""
    if paths is None:
        return None
    own = await call.store.read(ownership.find, key)
    if own and paths == own.paths:
        return None
    if paths and not any(patterns.examples(paths)):
        raise Refusal("invalid-argument", "paths: these patterns own no file.")
    others = await call.store.read(_others, key)
    roots = await call.store.read(edit_rules.roots_of, call.settings, key.partition(":")[0])
    if absolute := [each for each in paths for root in roots if each.startswith(f"{root}/")]:
        raise Refusal("invalid-argument", f"paths: write {absolute[0]} from the repository's root.")
    return await to_thread.run_sync(_judge, key, own, paths, others, roots)


def lacks_consent(plan: Plan, wider: Domain) -> Refusal:
    left_out = [*(wider.paths or ()), *(f"!{it}" for it in plan.paths if not it.startswith("!"))]
    message = (
        f"These paths lie inside the domain {wider.key}. Ask its owner, {wider.owner}, to give "
        f"them up by claiming it again with paths {compact_json(left_out)}. Or use claim_domain "
        "with force, which asks the person."
    )
    return Refusal("conflict", message, conflict=True, overlaps=wider.key)


def require_current(tx: Transaction, plan: Plan) -> None:
    """Judging reads the disk, so it comes before the transaction, and others may claim between."""
    ours = _folded(plan.paths, plan.ignores_case)
    for other in (each for each in _others(tx, plan.key) if each not in plan.judged):
        if both := _shared(ours, _folded(other.paths, plan.ignores_case), [])[0]:
            raise _overlap(other, both[0])


def apply(tx: Transaction, plan: Plan, by: SessionId) -> list[str]:
    """Returns warnings."""
    require_current(tx, plan)
    ownership.set_paths(tx, plan.key, plan.paths, [each.key for each in plan.wider])
    audit.record(tx, by, "set paths", f"{plan.key}: {', '.join(plan.paths) or 'none'}")
    if not plan.unmatched:
        return []
    names = some_of(plan.unmatched, 10)
    syntax = " Write a bracket as \\[. Braces are not expanded." if set("[{") & set(names) else ""
    return [f"No file matches {names} yet.{syntax}"]
