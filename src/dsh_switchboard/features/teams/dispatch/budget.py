"""Raising a team's budget, and asking the person for that once the budget is used up."""

from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import Unit, in_words
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.dispatch import assignments
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import Need, approvals
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.mail import carry_on
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.money.budgets import Budget
from dsh_switchboard.store import Transaction


def need(team: Team, now: Budget, wanted: int, unit: Unit) -> Need:
    """Describe a raise, or a change of unit, as the person is asked to approve it."""

    def describe() -> str:
        about = {"team": team.label, "after": in_words(wanted, unit)}
        if unit != now.unit:
            before = now.size
            return _(
                "change the budget of team {team} from {before} to {after}", before=before, **about
            )
        before = now.size if unit == "usd" else f"{now.limit:,}"
        return _("raise the budget of team {team} from {before} to {after}", before=before, **about)

    return Need("budget", [team.id, now.limit, now.unit, wanted, unit], describe)


def raise_to(tx: Transaction, team: Team, wanted: int, unit: Unit) -> None:
    """Set a team's budget, and let the members that it held carry on."""
    drop_request(tx, team)
    teams.set_budget(tx, team, wanted, unit)
    carry_on.release(tx)
    if not team.is_finished:
        assignments.bring_online(tx, team)


def drop_request(tx: Transaction, team: Team) -> None:
    if team.approval:
        approvals.retract(tx, team.approval)
        teams.set_budget_request(tx, team, None)


def raise_or_ask(tx: Transaction, team: Team, settings: Settings) -> Approval | None:
    """Deal with a used-up budget as the person's rule says: raise it, ask them, or leave it.

    Return the request to the person while it is open. It is made in the captain's name, and is
    withdrawn once the team has finished. With no captain, `alerts` tells the person instead.
    """
    if team.is_finished:
        drop_request(tx, team)
        return None
    if team.budget_step is None or team.captain is None:
        return None
    budget = budgets.of(tx, team.id)
    if budget.limit is None or not budget.is_used_up:
        return None
    # The request does not store this amount. When the person approves, `apply_approved_raises` adds
    # up the same two numbers again, so they get the budget that they were asked about.
    wanted = budget.limit + team.budget_step
    asked = need(team, budget, wanted, budget.unit)
    rule = settings.approval.rules.get("budget", "ask")
    if rule == "allow":
        audit.record(tx, team.captain, "allowed by rule", f"budget: {asked.summary}")
        raise_to(tx, team, wanted, budget.unit)
    if rule != "ask":
        return None
    approval = approvals.get(tx, team.approval) if team.approval else None
    if approval is None or _has_expired(tx, approval):
        # When an answer comes and no tool call is waiting for it, the session that asked is woken
        # and told to repeat its call. The captain made no call, so this request is marked as
        # waited for until it expires.
        life = approvals.REQUEST_LIFE_MS
        approval = approvals.request(tx, team.captain, "team budget", [asked], awaited_ms=life)
        teams.set_budget_request(tx, team, approval.id)
    return approval if approval.status == "pending" else None


def _has_expired(tx: Transaction, approval: Approval) -> bool:
    return approval.status == "pending" and (approval.expires_at or 0) <= tx.now


def has_approved_raises(tx: Transaction) -> bool:
    return bool(_approved_raises(tx))


def _approved_raises(tx: Transaction) -> list[tuple[Team, Approval]]:
    """Return each team whose request for a raise the person has approved, with that request."""
    approved = []
    for team in teams.asking_for_budget(tx):
        approval = approvals.get(tx, str(team.approval))
        if approval.status == "allowed":
            approved.append((team, approval))
    return approved


def apply_approved_raises(tx: Transaction) -> None:
    """Make each raise that the person has approved, even if no dsh is running its team."""
    for team, approval in _approved_raises(tx):
        approvals.mark_collected(tx, approval)  # An approval serves only once.
        budget = budgets.of(tx, team.id)
        raise_to(tx, team, (budget.limit or 0) + (team.budget_step or 0), budget.unit)
