"""GitLab, through its REST API. There a title that starts with "Draft:" makes a draft."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from dsh_switchboard.admin.forges.api import Api
from dsh_switchboard.admin.forges.forge import DRAFT_PREFIX, About, PullRequest, Wording
from dsh_switchboard.admin.forges.target import Project, Proposal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.services.plans.issues import Issue


def _root(project: Project) -> str:
    return f"projects/{quote(project.path, safe='')}"


def _issue(found: Any) -> Issue:
    return Issue(
        number=found["iid"],
        title=found["title"],
        text=found.get("description") or "",
        author=(found.get("author") or {}).get("username", ""),
        is_open=found["state"] == "opened",
        is_confidential=bool(found.get("confidential")),
    )


def _pull_request(found: Any) -> PullRequest:
    return PullRequest(
        number=found["iid"],
        url=found["web_url"],
        state=found["state"] if found["state"] in ("closed", "merged") else "open",
        is_draft=bool(found.get("draft")),
        text=found.get("description") or "",
        commit=found.get("sha") or "",
    )


def _words(wording: Wording) -> dict[str, object]:
    prefix = DRAFT_PREFIX if wording.is_draft else ""
    return {"title": prefix + wording.title, "description": wording.text}


class GitLab:
    text_limit = 1_000_000

    def __init__(self, host: str) -> None:
        self._api = Api("glab", host)
        self._shown: dict[str, Any] = {}

    def _show(self, project: Project) -> Any:
        if project.path not in self._shown:
            found = self._api.call("GET", _root(project), _("show {path}", path=project.path))
            self._shown[project.path] = found
        return self._shown[project.path]

    def about(self, project: Project) -> About:
        if not self._shown:  # A public project is shown even to a client that has no login.
            self._api.call("GET", "user", _("say who is logged in"))
        found = self._show(project)
        named = project.model_copy(update={"path": found["path_with_namespace"]})
        return About(named, found.get("default_branch") or "", bool(found.get("archived")))

    def issue(self, project: Project, number: int) -> Issue:
        path = f"{_root(project)}/issues/{number}"
        return _issue(
            self._api.call(
                "GET", path, _("show issue {number} of {path}", number=number, path=project.path)
            )
        )

    def labelled(self, project: Project, label: str) -> Iterator[Issue]:
        # GitLab minds a label's case, and takes "None" and "Any" for filters of their own.
        labels = self._api.pages(
            f"{_root(project)}/labels", _("list the labels"), {"search": label}
        )
        names = [each["name"] for each in labels if fold(each["name"]) == fold(label)]
        name = label if label in names or not names else names[0]
        query = {"labels": name, "state": "opened", "order_by": "created_at", "sort": "asc"}
        listed = self._api.pages(f"{_root(project)}/issues", _("list the issues"), query)
        return (_issue(each) for each in listed if name in each["labels"])

    def _listed(self, proposal: Proposal, query: dict[str, str]) -> Iterator[PullRequest]:
        path = f"{_root(proposal.into)}/merge_requests"
        for each in self._api.pages(path, _("list the merge requests"), query):
            if each["source_project_id"] == self._show(proposal.source)["id"]:
                yield _pull_request(each)

    def open_pull_requests(self, proposal: Proposal) -> Iterator[PullRequest]:
        return self._listed(proposal, {"state": "opened"})

    def pull_requests_of(self, proposal: Proposal, branch: str) -> list[PullRequest]:
        return list(self._listed(proposal, {"state": "all", "source_branch": branch}))

    def open(self, proposal: Proposal, branch: str, wording: Wording) -> PullRequest:
        body = _words(wording) | {"source_branch": branch, "target_branch": proposal.base}
        if proposal.source != proposal.into:
            body["target_project_id"] = self._show(proposal.into)["id"]
        path = f"{_root(proposal.source)}/merge_requests"
        return _pull_request(self._api.call("POST", path, _("open the merge request"), body))

    def update(self, proposal: Proposal, old: PullRequest, wording: Wording) -> PullRequest:
        path = f"{_root(proposal.into)}/merge_requests/{old.number}"
        answer = self._api.call("PUT", path, _("update the merge request"), _words(wording))
        return _pull_request(answer)
