"""Finds out, before anything is spent, where a branch would be published and whether it can be."""

from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.admin.forges import branch_names, clients
from dsh_switchboard.admin.forges.pushing import Pusher, pusher_for
from dsh_switchboard.admin.forges.remotes import Remotes, address_in
from dsh_switchboard.admin.forges.report import Report
from dsh_switchboard.admin.forges.target import Proposal, Target
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import new_id
from dsh_switchboard.core.language import _
from dsh_switchboard.services.workspaces.reading_git import read_only_git


@dataclass(frozen=True)
class Access:
    target: Target
    names_taken: list[str]
    """The remote's branches that are named as ours are. A new branch avoids these names."""
    other_name: str | None
    """The name that an existing branch gets on the remote, if its own is taken there."""
    unpublished: int
    """The number of the person's own commits that the push would be the first to publish."""
    follows: str | None = None
    """The local branch whose later commits a run would merge in, and so publish too."""

    def in_words(self) -> dict[str, str]:
        """Return what the person is told, as a text for each label."""
        remote, proposal = self.target.remote, self.target.proposal
        address = address_in(remote.url)
        place = f" ({address.host}/{address.path})" if address else ""
        push = _("to {name}{place}, which lets you push", name=remote.name, place=place)
        if self.other_name:
            push += _(
                ", as {other_name}, since it has other work under the branch's name",
                other_name=self.other_name,
            )
        if self.unpublished:
            commits = (
                _("1 commit")
                if self.unpublished == 1
                else _("{count} commits", count=f"{self.unpublished:,}")
            )
            push += "\n" + _(
                "This also publishes {commits} of yours that the remote lacks.", commits=commits
            )
        if self.follows:
            push += "\n" + _(
                "What you commit to {branch} meanwhile is merged in, and pushed too.",
                branch=self.follows,
            )
        if proposal is None:
            return {_("Push"): push}
        into = _(
            "into {base} of {project}, as a draft unless every task is done",
            base=proposal.base,
            project=proposal.into,
        )
        return {_("Push"): push, "PR": into}


def proposal_for(remotes: Remotes) -> Proposal:
    """Ask the forge about both ends of the pull request, and refuse if there can be none."""
    pushed_to, based_on = remotes.for_push, remotes.for_base
    into = clients.project_of(based_on)
    source = into if pushed_to.written == based_on.written else clients.project_of(pushed_to)
    if source.host != into.host:
        raise Refusal(
            "no-remote",
            _(
                "The branch would be pushed to {source}, from where no pull request can lead to "
                "{project}. Choose another remote with `git config remote.pushDefault NAME`.",
                source=source,
                project=into,
            ),
        )
    forge = clients.forge_of(into)
    about = forge.about(into)
    if about.is_archived:
        raise Refusal(
            "forge-denied", _("{project} is archived, and takes no pull request.", project=into)
        )
    return Proposal(
        source=about.project if source == into else forge.about(source).project,
        into=about.project,
        base=remotes.base_branch or about.default_branch,
    )


def check(
    top: Path,
    remotes: Remotes,
    proposal: Proposal | None,
    *,
    start: str,
    so_far: Report | None = None,
    will_grow: bool = True,
) -> Access:
    """Refuse unless a branch that starts from `start` could be published. This sends nothing.

    `so_far` is the branch if it exists already, and `will_grow` says that more is to land on it.
    """
    remote = remotes.for_push
    verify = ("rev-parse", "--verify", "--end-of-options", f"{start}^{{commit}}")
    commit = read_only_git(top, *verify).strip()
    with pusher_for(top) as pusher:
        branches = pusher.branches_of(remote)
        pusher.require_access(remote, commit, f"switchboard-{new_id('check')}")
        published = [*pusher.known_on(remote, branches).values()]
        published += _on_bases_remote(pusher, remotes, proposal, branches)
        other_name = None
        if so_far and so_far.tip:
            name = so_far.branch.name
            there = branch_names.find(pusher, remote, branches, name, so_far.tip, so_far.commits)
            if there.state == "diverged" or (there.state == "ahead" and will_grow):
                raise branch_names.lacks_commits(remote, there, name)
            other_name = None if there.name == name else there.name
            published += [branches[there.name]] if there.name in branches else []
        unpublished = len(pusher.beyond([commit], published))
    taken = [name for name in branches if name.startswith("switchboard")]
    return Access(Target(remote=remote, proposal=proposal), taken, other_name, unpublished)


def _on_bases_remote(
    pusher: Pusher, remotes: Remotes, proposal: Proposal | None, pushed_to: dict[str, str]
) -> list[str]:
    """Return commits that the base's remote has. Refuse if a pull request has no base there."""
    try:
        remote = remotes.for_base
        branches = pushed_to if remote == remotes.for_push else pusher.branches_of(remote)
    except Refusal:
        if proposal:
            raise
        return []  # A push alone does not need that remote.
    if proposal and proposal.base not in branches:
        raise Refusal(
            "no-remote",
            _(
                "{project} has no branch {base} for the pull request to go into. Push that branch "
                "first, or start from another with --base.",
                project=proposal.into,
                base=proposal.base,
            ),
        )
    return [] if branches is pushed_to else [*pusher.known_on(remote, branches).values()]
