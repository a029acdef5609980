"""The steps from a command to its order that ask the remote or the forge."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from dsh_switchboard.admin.forges import access, clients
from dsh_switchboard.admin.forges.access import Access
from dsh_switchboard.admin.forges.remotes import Remotes, upstream_of
from dsh_switchboard.admin.forges.report import Report
from dsh_switchboard.admin.forges.target import Proposal
from dsh_switchboard.admin.runs import issues, request
from dsh_switchboard.admin.runs.request import Flags
from dsh_switchboard.admin.runs.starting import Start


@dataclass
class Preparation:
    """Asks on behalf of one command, and asks nothing twice."""

    top: Path
    flags: Flags
    _proposals: dict[str | None, Proposal] = field(default_factory=dict)

    @cached_property
    def _upstream(self) -> str | None:
        """The branch that a new run would start from."""
        return upstream_of(self.top, request.base_of(self.top, self.flags))

    def _proposal(self, upstream: str | None) -> Proposal | None:
        if self.flags.pull_request and upstream not in self._proposals:
            self._proposals[upstream] = access.proposal_for(Remotes(self.top, upstream))
        return self._proposals.get(upstream)

    def read_issues(self, choice: issues.Choice, before: issues.History | None) -> issues.Reading:
        """With no history, as for `--fresh`, no issue is left out for having been done."""
        upstream = self._upstream
        if before and before.branch and not before.is_done:
            upstream = before.branch.upstream.ref
        if proposal := self._proposal(upstream):
            project = proposal.into
        else:
            project = clients.project_of(Remotes(self.top, upstream).for_base)
            project = clients.forge_of(project).about(project).project
            # An issue that has a pull request is left out even if this run is to open none.
            proposal = Proposal(source=project, into=project, base="")
        return issues.read(
            choice, project, proposal if before else None, before or issues.History()
        )

    def with_target(self, start: Start, so_far: Report | None) -> tuple[Start, Access]:
        """Refuse unless the run's branch could be published, and put the place in its order."""
        upstream, first = self._upstream, start.order.base
        if start.earlier and not start.earlier.can_move_start:
            upstream, first = start.earlier.branch.upstream.ref, start.earlier.branch.base
            if upstream and not start.has_nothing_to_do and request.has_commit(self.top, upstream):
                first = upstream  # What it has gained is merged in at the end.
        found = access.check(
            self.top,
            Remotes(self.top, upstream),
            self._proposal(upstream),
            start=first,
            so_far=so_far,
            will_grow=not start.has_nothing_to_do,
        )
        if upstream and upstream.startswith("refs/heads/") and not start.has_nothing_to_do:
            found = replace(found, follows=upstream.removeprefix("refs/heads/"))
        terms = {"target": found.target, "names_taken": found.names_taken}
        return replace(start, order=start.order.model_copy(update=terms)), found
