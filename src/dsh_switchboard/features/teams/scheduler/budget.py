"""Asking the person for more, once a team's budget is used up."""

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services import audit, usage
from dsh_switchboard.services.authority import Need, approvals
from dsh_switchboard.services.authority.approvals import Approval
from dsh_switchboard.services.pauses import interruptions
from dsh_switchboard.store import Transaction


def need(team: Team, wanted: int) -> Need:
    summary = f"raise the budget of team {team.name} from {team.budget:,} to {wanted:,} tokens"
    return Need("budget", summary, team.id)


def raise_to(tx: Transaction, team: Team, wanted: int) -> None:
    drop_request(tx, team)
    teams.set_budget(tx, team, wanted)
    interruptions.release(tx)


def drop_request(tx: Transaction, team: Team) -> None:
    if team.approval:
        approvals.retract(tx, team.approval)
        teams.set_budget_request(tx, team, None)


def review(tx: Transaction, team: Team, settings: Settings) -> Approval | None:
    """Ask for more if the budget is used up, or act on the answer. Returns an open request."""
    if team.budget is None or team.budget_step is None or usage.spent(tx, team.id) < team.budget:
        return None
    # Fixed by the budget alone, so that it is the same when the answer comes.
    wanted = team.budget + team.budget_step
    rule, asked = settings.approval.rules.get("budget", "ask"), need(team, wanted)
    if rule == "allow":
        audit.record(tx, team.captain, "allowed by rule", f"budget: {asked.summary}")
        raise_to(tx, team, wanted)
    if rule != "ask":
        return None
    approval = approvals.get(tx, team.approval) if team.approval else None
    if approval is None or (approval.status == "pending" and (approval.expires_at or 0) <= tx.now):
        # Nobody has a call to repeat, so the answer must not reach the captain as a notice.
        life = approvals.REQUEST_LIFE_MS
        approval = approvals.request(tx, team.captain, "team budget", [asked], awaited_ms=life)
        teams.set_budget_request(tx, team, approval.id)
    if approval.status == "allowed":
        approvals.spend(tx, approval)
        raise_to(tx, team, wanted)
    return approval if approval.status == "pending" else None


def topics_with_requests(tx: Transaction) -> set[str]:
    return {team.topic for team in teams.asking_for_budget(tx)}
