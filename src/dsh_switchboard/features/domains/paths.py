"""Giving a domain its paths, unless they are another's."""

from dataclasses import dataclass

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, DomainKey, SessionId
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.services import audit, ownership
from dsh_switchboard.services.authority import Need
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.owned_files import files, patterns, rules
from dsh_switchboard.services.ownership import Domain
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Plan:
    key: DomainKey
    paths: list[str]
    judged: list[Domain]
    """The project's other domains, as they were when these paths were compared with theirs."""
    wider: list[Domain]

    def strangers(self, *consenting: SessionId) -> list[Domain]:
        """The wider domains whose owners have not agreed."""
        return [] if PERSON in consenting else [d for d in self.wider if d.owner not in consenting]

    def need(self, wider: Domain) -> Need:
        taken = ", ".join(self.paths)
        return Need("force_claim", f"take {taken} for {self.key}, out of the domain {wider.key}")


def _shared(ours: list[str], theirs: list[str], owned: list[str]) -> tuple[str | None, bool]:
    """A path that both own, if there is one, and whether ours lie strictly inside theirs."""
    mine = [*owned, *patterns.examples(ours, theirs)]
    others = list(patterns.examples(theirs, ours))
    both = [each for each in mine if patterns.matches(theirs, each)]
    is_inside = len(both) == len(mine) and not all(patterns.matches(ours, it) for it in others)
    both += (each for each in others if patterns.matches(ours, each))
    return next(iter(both), None), is_inside


def _wider(
    own: Domain | None, paths: list[str], others: list[Domain], roots: set[str]
) -> list[Domain]:
    real = {path for root in roots for path in files.listed(root)} if others else ()
    owned, wider = sorted(path for path in real if patterns.matches(paths, path)), []
    for other in others:
        path, is_inside = _shared(paths, other.paths or [], owned)
        if path is None or (own and own.key in (other.inside or ())):
            continue
        if not is_inside:
            message = (
                f"These paths overlap those of the domain {other.key}, "
                f"{compact_json(other.paths)}, as in {path}. Leave that out with a ! pattern, "
                "or start yours with / to anchor it at the root."
            )
            raise Refusal("conflict", message, conflict=True, overlaps=other.key)
        wider.append(other)
    return wider


def _others(tx: Transaction, key: DomainKey) -> list[Domain]:
    return [each for each in ownership.with_paths(tx, key.partition(":")[0]) if each.key != key]


async def plan(call: Call, key: DomainKey, paths: list[str] | None) -> Plan | None:
    """None if the paths stay as they are."""
    own = await call.store.read(ownership.find, key)
    if paths is None or paths == (own and own.paths):
        return None
    if paths and not any(patterns.examples(paths)):
        raise Refusal("invalid-argument", "paths: these patterns own no file.")
    others = await call.store.read(_others, key)
    roots = await call.store.read(rules.roots_of, call.settings, key.partition(":")[0])
    if absolute := [each for each in paths for root in roots if each.startswith(f"{root}/")]:
        raise Refusal("invalid-argument", f"paths: write {absolute[0]} from the repository's root.")
    return Plan(key, paths, others, await to_thread.run_sync(_wider, own, paths, others, roots))


def lacks_consent(plan: Plan, wider: Domain) -> Refusal:
    left_out = [*(wider.paths or ()), *(f"!{it}" for it in plan.paths if not it.startswith("!"))]
    message = (
        f"These paths lie inside the domain {wider.key}. Ask its owner, {wider.owner}, to give "
        f"them up by claiming it again with paths {compact_json(left_out)}. Or use claim_domain "
        "with force, which asks the person."
    )
    return Refusal("conflict", message, conflict=True, overlaps=wider.key)


def is_current(tx: Transaction, plan: Plan) -> bool:
    """Comparing reads the disk, so it happens outside the transaction that claims."""
    return _others(tx, plan.key) == plan.judged


def apply(tx: Transaction, plan: Plan, by: SessionId) -> None:
    ownership.set_paths(tx, plan.key, plan.paths, [each.key for each in plan.wider])
    audit.record(tx, by, "set paths", f"{plan.key}: {', '.join(plan.paths) or 'none'}")
