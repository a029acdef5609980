"""Pushes a team's branch, and opens or updates its pull request. It is safe to do again."""

from collections.abc import Callable, Mapping
from pathlib import Path

from dsh_switchboard.admin.forges import branch_names, clients, report_text
from dsh_switchboard.admin.forges.forge import PullRequest, Wording
from dsh_switchboard.admin.forges.pushing import Pusher, pusher_for
from dsh_switchboard.admin.forges.report import Report
from dsh_switchboard.admin.forges.target import Proposal, Target
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.services.landing import contents


def publish(target: Target, report: Report, say: Callable[[str], None]) -> str | None:
    """Return the address of the pull request, if there is one. `say` is told of each effect."""
    branch, remote, proposal = report.branch, target.remote, target.proposal
    if report.tip is None or not report.has_work:
        say(_("Nothing is pushed, since {name} holds no task's work.", name=branch.name))
        return None
    with pusher_for(Path(branch.repository.top)) as pusher:
        branches = pusher.branches_of(remote)
        there = branch_names.find(pusher, remote, branches, branch.name, report.tip, report.commits)
        earlier = []
        if proposal:
            earlier = clients.forge_of(proposal.into).pull_requests_of(proposal, there.name)
        still_open = next((each for each in earlier if each.state == "open"), None)
        settled = next((each for each in earlier if _has_seen(each, report.tip)), None)
        if settled and not still_open:
            way_on = _(" Reopen it to have it updated.") if settled.state == "closed" else ""
            state = _("closed") if settled.state == "closed" else _("merged")
            say(
                _(
                    "{url} is {state}, and nothing has landed since.{way_on}",
                    url=settled.url,
                    state=state,
                    way_on=way_on,
                )
            )
            return settled.url
        if there.state == "diverged":
            raise branch_names.lacks_commits(remote, there, branch.name)
        as_other = "" if there.name == branch.name else _(", as {name}", name=there.name)
        if there.state in ("same", "ahead"):
            say(
                _(
                    "{remote} has all of {branch} already{as_other}.",
                    remote=remote.name,
                    branch=branch.name,
                    as_other=as_other,
                )
            )
        else:
            _require_base_unchanged(pusher, target, report, branches)
            pusher.push(remote, report.tip, there.name, base=branch.base, branches=branches)
            say(
                _(
                    "Pushed {branch} to {remote}{as_other}.",
                    branch=branch.name,
                    remote=remote.name,
                    as_other=as_other,
                )
            )
    return _propose(proposal, there.name, report, still_open, say) if proposal else None


def _require_base_unchanged(
    pusher: Pusher, target: Target, report: Report, branches: Mapping[str, str]
) -> None:
    """Refuse to publish commits that the person has taken off their branch, as for a secret."""
    branch = report.branch
    if contents.is_upstream_rewritten(branch):
        on_remote = pusher.known_on(target.remote, branches).values()
        if pusher.beyond([branch.persons_last], on_remote):
            raise Refusal(
                "push-failed",
                _(
                    "Nothing is pushed, since {branch} has commits that you have taken off "
                    "{upstream}. First move the work: `{command}`.",
                    branch=branch.name,
                    upstream=branch.upstream.name,
                    command=branch_summary.rebase_command(branch),
                ),
            )


def _has_seen(pull_request: PullRequest, tip: str) -> bool:
    """Return whether a pull request had the branch as it is. Others may have added to it there."""
    stamp = report_text.stamp_in(pull_request.text)
    return tip in (pull_request.commit, stamp and stamp.commit)


def _propose(
    proposal: Proposal,
    name: str,
    report: Report,
    old: PullRequest | None,
    say: Callable[[str], None],
) -> str:
    forge = clients.forge_of(proposal.into)
    text = report_text.for_pull_request(report, forge.text_limit, old.text if old else "")
    wording = Wording(report_text.title(report), text, is_draft=not report.is_done)
    new = forge.update(proposal, old, wording) if old else forge.open(proposal, name, wording)
    kind = _("draft pull request") if new.is_draft else _("pull request")
    say(
        _(
            "{verb} the {kind} {url}",
            verb=_("Updated") if old else _("Opened"),
            kind=kind,
            url=new.url,
        )
    )
    if wording.is_draft and not new.is_draft:
        say(_("The repository has no drafts, so only the title marks it as one."))
    return new.url
