"""GitHub, through its REST API. Only the change between draft and ready needs GraphQL."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dsh_switchboard.admin.forges.api import Api
from dsh_switchboard.admin.forges.forge import DRAFT_PREFIX, About, PullRequest, Wording
from dsh_switchboard.admin.forges.target import Project, Proposal
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.services.plans.issues import Issue

_MUTATION = "mutation($id: ID!) { %s(input: {pullRequestId: $id}) { pullRequest { isDraft } } }"


def _issue(found: Any) -> Issue:
    return Issue(
        number=found["number"],
        title=found["title"],
        text=found.get("body") or "",
        author=(found.get("user") or {}).get("login", ""),
        is_open=found["state"] == "open",
    )


def _pull_request(found: Any) -> PullRequest:
    return PullRequest(
        number=found["number"],
        url=found["html_url"],
        state="merged" if found.get("merged_at") else found["state"],
        is_draft=bool(found.get("draft")),
        text=found.get("body") or "",
        commit=found["head"]["sha"],
        node=found["node_id"],
    )


def _head(proposal: Proposal, branch: str) -> str:
    return f"{proposal.source.path.partition('/')[0]}:{branch}"


def _has_no_drafts(refusal: Refusal) -> bool:
    """Return whether a refusal says that the repository's plan does not include drafts."""
    return "draft pull requests are not supported" in refusal.message.lower()


class GitHub:
    text_limit = 65_000

    def __init__(self, host: str) -> None:
        self._api = Api("gh", host)

    def about(self, project: Project) -> About:
        found = self._api.call("GET", f"repos/{project.path}", _("show {path}", path=project.path))
        named = project.model_copy(update={"path": found["full_name"]})
        return About(named, found["default_branch"], bool(found.get("archived")))

    def issue(self, project: Project, number: int) -> Issue:
        path = f"repos/{project.path}/issues/{number}"
        found = self._api.call(
            "GET", path, _("show issue {number} of {path}", number=number, path=project.path)
        )
        if "pull_request" in found:
            raise Refusal(
                "not-found",
                _("#{number} is a pull request. Give an issue's number.", number=number),
            )
        if not found["html_url"].endswith(f"/{project.path}/issues/{number}"):
            message = _(
                "#{number} has moved to {url}. Run it in that repository.",
                number=number,
                url=found["html_url"],
            )
            raise Refusal("not-found", message)
        return _issue(found)

    def labelled(self, project: Project, label: str) -> Iterator[Issue]:
        query = {"labels": label, "state": "open", "sort": "created", "direction": "asc"}
        listed = self._api.pages(f"repos/{project.path}/issues", _("list the issues"), query)
        return (_issue(each) for each in listed if "pull_request" not in each)

    def _listed(self, proposal: Proposal, query: dict[str, str]) -> Iterator[PullRequest]:
        path = f"repos/{proposal.into.path}/pulls"
        for each in self._api.pages(path, _("list the pull requests"), query):
            if (each["head"].get("repo") or {}).get("full_name") == proposal.source.path:
                yield _pull_request(each)

    def open_pull_requests(self, proposal: Proposal) -> Iterator[PullRequest]:
        return self._listed(proposal, {"state": "open"})

    def pull_requests_of(self, proposal: Proposal, branch: str) -> list[PullRequest]:
        return list(self._listed(proposal, {"state": "all", "head": _head(proposal, branch)}))

    def open(self, proposal: Proposal, branch: str, wording: Wording) -> PullRequest:
        def post(title: str, is_draft: bool) -> PullRequest:
            ends = {"head": _head(proposal, branch), "base": proposal.base}
            if proposal.source != proposal.into:  # One owner may have both repositories.
                ends["head_repo"] = proposal.source.path
            body = {"title": title, "body": wording.text, "draft": is_draft, **ends}
            path = f"repos/{proposal.into.path}/pulls"
            return _pull_request(self._api.call("POST", path, _("open the pull request"), body))

        try:
            return post(wording.title, wording.is_draft)
        except Refusal as refusal:
            if not _has_no_drafts(refusal):
                raise
        return post(DRAFT_PREFIX + wording.title, is_draft=False)

    def update(self, proposal: Proposal, old: PullRequest, wording: Wording) -> PullRequest:
        # It becomes a draft first and ready last, so a failure never leaves it wrongly ready.
        title = wording.title
        if wording.is_draft and not old.is_draft:
            try:
                self._mutate("convertPullRequestToDraft", old, _("make the pull request a draft"))
            except Refusal as refusal:
                if not _has_no_drafts(refusal):
                    raise
                title = DRAFT_PREFIX + title
        path = f"repos/{proposal.into.path}/pulls/{old.number}"
        body = {"title": title, "body": wording.text}
        new = _pull_request(self._api.call("PATCH", path, _("update the pull request"), body))
        if new.is_draft and not wording.is_draft:
            self._mutate("markPullRequestReadyForReview", old, _("mark the pull request as ready"))
            return replace(new, is_draft=False)
        return new

    def _mutate(self, name: str, pull_request: PullRequest, what: str) -> None:
        body = {"query": _MUTATION % name, "variables": {"id": pull_request.node}}
        if errors := self._api.call("POST", "graphql", what, body).get("errors"):
            message = _(
                "{host} would not {what}: {complaint}",
                host=self._api.host,
                what=what,
                complaint=errors[0].get("message"),
            )
            raise Refusal("forge-denied", message)
