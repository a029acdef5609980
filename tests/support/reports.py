"""Reports of made-up runs, on a real branch, for the tests of pushing and of pull requests."""

from dataclasses import replace
from pathlib import Path

from dsh_switchboard.admin.forges import access, publishing
from dsh_switchboard.admin.forges.remotes import Remotes
from dsh_switchboard.admin.forges.report import Report, TaskReport
from dsh_switchboard.services.landing.branch import Branch, Upstream
from dsh_switchboard.services.workspaces.records import Repository

BRANCH = "switchboard/shop"


def task_report(number=1, **values):
    texts = dict.fromkeys(("asked", "output", "changed_tests", "evidence"), "")
    usual = {"id": str(number), "issue": None, "title": f"Task {number}", "state": "done"}
    return TaskReport(**texts | usual | {"commit": "c" * 40} | values)


def report_of(*tasks, top=Path("/projects/shop"), base="b" * 40, **values):
    repository = Repository(
        top=str(top), git_dir=str(top / ".git"), subfolder=".", name="A", email="a@b", included=[]
    )
    branch = Branch(
        id="team-1",
        name=BRANCH,
        machine="here",
        repository=repository,
        pool="/data/copies/team-1",
        base=base,
        head=base,
        setup=None,
        upstream=Upstream(ref="refs/heads/main"),
    )
    commits = [task.commit for task in tasks if task.commit]
    report = Report(
        team="team-1",
        name="Shop",
        is_run=True,
        is_done=all(task.state == "done" for task in tasks),
        ending=None,
        problem="",
        asked="",
        branch=branch,
        tip=commits[-1] if commits else base,
        commits=commits,
        tasks=list(tasks),
        checks=[],
        guards=[],
        spent="$0.41 and 1,000 tokens",
        pull_request=None,
    )
    return replace(report, **values)


class Work:
    """A branch on which the test lands commits, and which it publishes as the command would."""

    def __init__(self, shop):
        self.shop, self.tasks, self.said = shop, [], []
        self.base = shop.git("rev-parse", "main")

    def land(self, files=None):
        number = len(self.tasks) + 1
        self.shop.git("switch", *([BRANCH] if self.tasks else ["--create", BRANCH]))
        commit = self.shop.commit(f"Task {number}", files or {f"file-{number}": "done\n"})
        self.shop.git("switch", "main")
        self.tasks.append(task_report(number, commit=commit))
        return commit

    def report(self, **values):
        return report_of(*self.tasks, top=self.shop.path, base=self.base, **values)

    def check(self, pr=False, **options):
        remotes = Remotes(self.shop.path, "refs/heads/main")
        proposal = access.proposal_for(remotes) if pr else None
        so_far = self.report() if self.tasks else None
        found = access.check(
            self.shop.path, remotes, proposal, start=self.base, so_far=so_far, **options
        )
        self.target = found.target
        return found

    def publish(self, **values):
        self.said = []
        return publishing.publish(self.target, self.report(**values), self.said.append)
