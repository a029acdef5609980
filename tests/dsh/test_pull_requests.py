"""From a labelled issue to a pull request, with real dsh, git and `gh`."""

import re

from tests.support.runs import bash, task_of


def do_as_quoted(request):
    own_task = request.text.partition(f"Task {task_of(request)} is yours")[2]
    return bash(re.search(r"^> do: (.*)", own_task, re.MULTILINE)[1]) if request.inputs else "Done."


def test_a_labelled_issue_becomes_a_pull_request_and_is_paid_for_once(runs, model, forge, tmp_path):
    model.script(lambda request: "a stranger's report" in request.text, do_as_quoted)
    remote, summary = forge.host_copy_of(runs.shop), tmp_path / "summary.md"
    remote.git("branch", "switchboard/issue-12", "main")  # An earlier night has left this.
    forge.add_issue(12, "Raise the price, @boss", "do: echo 2 > price\r\n::error::Look")
    in_actions = {"GITHUB_STEP_SUMMARY": str(summary), "GITHUB_ACTIONS": "true"}
    runs.environment |= forge.environment | in_actions
    options = ["--label", "agents", "--pr", "--usd", "1", "--check", "true", "--yes", "--json"]
    words = [*runs.command, "run", "--patch", str(runs.patch), *options]

    forge.fail("POST .*/pulls", 403, "Resource not accessible by integration")
    first = runs.run(words=words)
    assert (first.returncode, first.result["state"]) == (1, "done"), first.said
    assert first.result["pullRequest"] is None and " ".join(options) in first.said
    assert first.said.index("::stop-commands::") < first.said.index("::error::Look")
    assert remote.git("show", "switchboard/issue-12-2:price") == "2"
    assert "not accessible" in summary.read_text() and "| #12 |" in summary.read_text()
    requests = len(model.ledger)

    again = runs.run(words=words)
    (pull,) = forge.pulls
    assert (again.returncode, again.result["pullRequest"]) == (0, forge.url_of(pull)), again.said
    assert (pull["branch"], pull["draft"]) == (again.result["branch"], False)
    assert "Closes #12\n" in pull["text"] and "@boss" not in pull["title"] + pull["text"]

    runs.environment["DSH_SWITCHBOARD_HOME"] = str(runs.root / "next-night")
    next_night = runs.run(words=words)
    assert (next_night.returncode, next_night.result["tasks"]) == (0, []), next_night.said
    assert f"{forge.url_of(pull)} is open for it" in next_night.said
    assert len(model.ledger) == requests
