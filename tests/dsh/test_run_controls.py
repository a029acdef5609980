"""The person's controls of a team, used on a real run."""

from dsh_switchboard.harness.driver import eventually
from tests.support.runs import doing, task_of


def test_a_run_is_halted_corrected_and_resumed_by_its_name(runs, model):
    runs.write_plan(doing("One", "echo 1 > one"), doing("Two", "echo 2 > two"))

    with model.block(lambda request: task_of(request) == "t1" and request.results) as last_step:
        process = runs.start("--usd", 5, "--check", "false", "--allow-failing")
        last_step.wait(120)
        assert "Halted team Shop." in runs.cli.ok("pause", "Shop", "--scope", "team", "--halt")

    def first_task():
        return runs.cli.json("task", "show", "Shop", "t1")[0]

    eventually(lambda: "submitted" in [each["event"] for each in first_task()["history"]])
    runs.cli.ok("team", "correct", "Shop", "--check", "test -e one")
    assert (first_task()["cause"], first_task()["results"], len(model.requests())) == (
        "paused",
        [],
        2,
    )
    runs.cli.ok("resume", "Shop", "--scope", "team")

    assert runs.finish(process).returncode == 0, process.said
    assert [each["attempts"] for each in process.result["tasks"]] == [1, 1]
