"""What `switchboard run` shows and refuses before it starts a dsh."""

import json

import pytest

from dsh_switchboard.admin.runs import folders, request
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.entrypoints.cli import run_flow
from dsh_switchboard.services import plans
from tests.support.runs import checklist

SETTINGS = """\
setup = "make setup"
checks = ["make test"]
agents = 2
[roles.reviewer]
model = "other/mystery"
"""


@pytest.fixture
def run(runs, monkeypatch):
    """Run the command in the repository, and check that it has started nothing."""
    runs.write_plan("A", ["B", "check: `test -f b`"])
    monkeypatch.chdir(runs.shop.path)

    def command(*options):
        done = runs.cli.run("run", "PLAN.md", "--patch", runs.patch, *options)
        assert not list((runs.root / "home").glob("runs/*/dsh")) and "Traceback" not in done.stderr
        assert runs.shop.git("branch", "--list", "switchboard/*") == ""
        return done

    return command


def test_a_dry_run_shows_all_that_would_be_agreed_to_and_flags_win(run, runs):
    runs.shop.write("switchboard.toml", SETTINGS)

    from_file = run("--dry-run", "--tokens", "5000", "--window", 5).stdout
    flags = ("--check", "one", "--check", "two", "--setup", "", "--agents", 3, "--name", "优惠券")
    from_flags = run("--dry-run", "--usd", "$2.50", "--model", "deepseek-flash", *flags).stdout

    assert "  1  A\n  2  B  (after 1)\n       check: test -f b\n" in from_file
    assert from_file.endswith(
        "Setup:  make setup\n"
        "Checks: make test\n"
        "Guard:  no task may change PLAN.md, switchboard.toml\n"
        "Review: each task, and then the whole branch\n"
        "Agents: up to 2 at once, a fresh one for each task\n"
        "Window: up to 5 runs of the checks at once\n"
        "Models: scripted/deepseek-flash (developer): $1 in and $2 out, for a million tokens\n"
        "        other/mystery (reviewer): no known price\n"
        "Cap:    5,000 tokens\n"
    )
    assert from_flags.startswith("优惠券: 2 tasks to do.")
    for shown in (
        "Setup:  none\nChecks: one\n        two\n",
        "up to 3",
        "(developer, reviewer)",
        "$2.50",
    ):
        assert shown in from_flags


def test_a_plan_on_standard_input_is_listed_as_it_was_read(runs):
    text = "- [x] Done\r\n- [ ] Next\r\n  Details.\r\n"

    listed = json.loads(runs.cli.ok("run", "-", "--dry-run", "--json", input=text))

    assert listed == [
        {"id": "1", "title": "Done", "description": "", "dependencies": [], "done": True},
        {
            "id": "2",
            "title": "Next",
            "description": "Details.",
            "dependencies": ["1"],
            "done": False,
        },
    ]


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--yes"], 2, "Give a cap"),
        (["--yes", "--usd", 1, "--tokens", 1], 2, "not both"),
        (["--yes", "--usd", 0], 2, "cap of 0"),
        (["--yes", "--usd", "2,50"], 1, "Give dollars as in"),
        (["--yes", "--usd", 1, "--check", "a", "--no-check"], 2, "not both"),
        (["--yes", "--usd", 1, "--check", " "], 1, "blank"),
        (["--usd", 1], 2, "Give --yes"),
        (["--yes", "--usd", 1, "--model", "other/mystery"], 1, '[prices."other/mystery"]'),
    ],
)
def test_it_refuses_with_the_remedy(run, options, status, said):
    done = run(*options)

    assert done.returncode == status and said in done.stderr


def test_a_plan_whose_tasks_are_all_ticked_is_done(run, runs):
    runs.shop.write("PLAN.md", "- [x] A\n")

    done = run("--usd", 1, "--json")

    assert (done.returncode, json.loads(done.stdout)["state"]) == (0, "done")


@pytest.mark.parametrize(
    ("tasks", "flags", "reason"),
    [
        (["A"], {}, "no-check"),
        ([["A", "role: backend"]], {"no_check": True}, "bad-plan"),
        (["A"], {"no_check": True, "models": ["other/mystery"]}, "no-price"),
    ],
)
def test_an_order_that_cannot_be_carried_out_is_refused(runs, tasks, flags, reason):
    settings, plan = Settings(home=runs.root / "home"), plans.parse(checklist(*tasks), "PLAN.md")
    chosen = request.Flags(limit=request.Limit(unit="usd", amount=1), patches=[runs.patch], **flags)

    with pytest.raises(Refusal) as refused:
        order = request.order_to_run(settings, runs.shop.path, plan, chosen)
        request.require_checks(order, chosen)
        request.require_prices(settings, order)

    assert refused.value.reason == reason


def test_a_repository_with_no_commit_is_refused_before_the_question(run, runs):
    runs.shop.git("checkout", "--orphan", "new")

    done = run("--usd", "1", "--no-check", "--dry-run")

    assert done.returncode == 1 and "no commit to start from" in done.stderr


def test_a_plan_that_is_being_run_cannot_be_started_afresh(runs, monkeypatch):
    monkeypatch.chdir(runs.shop.path)
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(runs.root / "home"))
    settings, plan = Settings(home=runs.root / "home"), plans.parse(checklist("A"), "-")
    flags = request.Flags(limit=None)
    folder = folders.of(settings, request.key_of(settings, runs.shop.path, plan, flags))

    with folders.lock(folder), pytest.raises(Refusal) as refused:
        run_flow.run(plan, flags, run_flow.Manner(fresh=True))

    assert refused.value.reason == "already-running"
