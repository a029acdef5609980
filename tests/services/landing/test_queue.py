"""Several changes in the merge queue at once, with real git and checks that the test holds."""

from contextlib import asynccontextmanager
from dataclasses import replace
from textwrap import dedent

import anyio
import pytest

from dsh_switchboard.services.landing import queue, start, window
from dsh_switchboard.services.landing.changes import Landed, NeedsVerdict, SentBack
from dsh_switchboard.services.landing.window import Span, Window
from tests.support.landing import landing_on
from tests.support.sample_projects import UNITTEST, apply


class Bench:
    """A branch whose check notes the files that it sees, and then waits for the test's leave."""

    def __init__(self, landing, folder):
        self.landing, self.log, self.hold = landing, folder / "log", folder / "hold"
        self.log.touch()
        self.outcomes, self.scopes = {}, {}
        self.use("test ! -e f-bad")

    def use(self, script):
        seen = f"echo f-* | sed s/f-//g >> {self.log}"
        self.checks = self.landing.checks(
            f"{seen}; while test -e {self.hold}; do sleep 0.02; done; {script}"
        )

    async def start(self):
        await start.check(self.landing.checker, self.landing.git, self.checks)
        self.log.write_text("")

    @property
    def runs(self):
        return self.log.read_text().splitlines()

    async def until_runs(self, count):
        with anyio.fail_after(60):
            while len(self.runs) < count:
                await anyio.sleep(0.02)

    async def hand_in(self, name, files=None):
        files = files or {f"f-{name}": name}
        change = await self.landing.change(name, files, branch_checks=self.checks)
        return change, (await self.landing.examine(change)).submission

    @asynccontextmanager
    async def queued(self, work):
        """Give changes to the queue in order, and hold their checks until the block ends."""

        async def land(change, submission):
            merge_queue = queue.Queue(self.landing.checker, self.landing.git, self.landing.caller)
            with anyio.CancelScope() as self.scopes[change.id]:
                self.outcomes[change.id] = await merge_queue.land(change, submission)

        self.hold.touch()
        async with anyio.create_task_group() as tasks:
            for each in work:
                tasks.start_soon(land, *each)
            yield
            self.hold.unlink()

    @property
    def landed(self):
        return [subject.split()[1] for subject in self.landing.subjects[-2::-1]]


@pytest.fixture
async def bench(project, tmp_path):
    made = Bench(await landing_on(project, window=3), tmp_path)
    await made.start()
    return made


async def test_changes_are_checked_at_once_each_on_top_of_those_ahead_and_only_once(bench):
    work = [await bench.hand_in(name) for name in "abcd"]

    async with bench.queued(work):
        await bench.until_runs(3)
        assert (sorted(bench.runs), bench.landed) == (["a", "a b", "a b c"], [])

    assert (bench.runs[3:], bench.landed) == (["a b c d"], ["a", "b", "c", "d"])


async def test_only_the_culprit_goes_back_and_those_behind_are_checked_without_it(bench):
    work = [await bench.hand_in(name) for name in ("a", "bad", "c")]

    async with bench.queued(work):
        await bench.until_runs(3)

    assert bench.landed == ["a", "c"] and isinstance(bench.outcomes["bad"], SentBack)
    assert "a c" in bench.runs and bench.runs.count("a") == 1


async def test_a_conflict_with_a_change_that_does_not_land_counts_for_nothing(bench):
    first = await bench.hand_in("bad", {"f-bad": "", "price": "2\n"})
    second = await bench.hand_in("b", {"f-b": "", "price": "3\n"})

    async with bench.queued([first, second]):
        await bench.until_runs(1)

    assert bench.landed == ["b"] and bench.landing.show("price") == "3"


async def test_a_change_that_is_cancelled_is_taken_from_under_those_behind_it(bench):
    async with bench.queued([await bench.hand_in(name) for name in "ab"]):
        await bench.until_runs(2)
        bench.scopes["a"].cancel()
        await bench.until_runs(3)

    assert (bench.runs[2:], bench.landed) == (["b"], ["b"])


async def test_a_commit_of_the_persons_has_the_queue_checked_on_top_of_it(bench, project):
    async with bench.queued([await bench.hand_in(name) for name in "ab"]):
        await bench.until_runs(2)
        project.commit("Do theirs", {"f-theirs": ""})
        project.git("branch", "--force", "switchboard/shop", "main")

    assert bench.landed == ["theirs", "a", "b"]
    assert {"a theirs", "a b theirs"} <= set(bench.runs)


async def test_what_has_passed_is_not_checked_again_after_a_kill(bench):
    work = [await bench.hand_in(name) for name in "ab"]
    bench.landing.caller.withdraws = True
    async with bench.queued(work[:1]):
        pass

    bench.landing.caller.withdraws = False
    async with bench.queued(work):
        pass

    assert (bench.runs, bench.landed) == (["a", "a b"], ["a", "b"])


@pytest.mark.parametrize("changed", ["setup", "check"])
async def test_a_pass_counts_only_for_the_same_setup_and_command(bench, changed):
    change, submission = await bench.hand_in("a")
    merge_queue = queue.Queue(bench.landing.checker, bench.landing.git, bench.landing.caller)
    await merge_queue.try_out(change, submission)

    if changed == "setup":
        bench.landing.branch.setup = "true"
    else:
        bench.use("true")
    await merge_queue.land(replace(change, branch_checks=bench.checks), submission)

    assert bench.runs.count("a") == 2


async def test_with_a_window_of_one_no_two_runs_overlap(bench, tmp_path):
    bench.landing.branch.window = 1
    bench.use(f"mkdir {tmp_path}/port; sleep 0.1; rmdir {tmp_path}/port")
    await bench.start()

    async with bench.queued([await bench.hand_in(name) for name in "abc"]):
        pass

    assert (bench.runs, bench.landed) == (["a", "a b", "a b c"], ["a", "b", "c"])


async def test_nobody_is_blamed_for_a_suite_that_cannot_run_beside_itself(bench, tmp_path):
    bench.checks = bench.landing.checks(
        f"exec 9>{tmp_path}/port; echo >> {bench.log}; flock -n 9; "
        f"while test -e {bench.hold}; do sleep 0.02; done; sleep 0.2"
    )
    await bench.start()

    async with bench.queued([await bench.hand_in(name) for name in "abcd"]):
        await bench.until_runs(3)

    assert sorted(bench.landed) == ["a", "b", "c", "d"]
    assert not Window.of(bench.landing.branch).runs_side_by_side


async def test_the_next_runs_failure_stands_for_the_rerun_of_a_suite_that_can(bench, monkeypatch):
    monkeypatch.setattr(queue, "_SHARE_TO_WAIT_FOR_REPEAT", 1000)
    monkeypatch.setattr(window, "_SHARE_APART", 1000)
    async with bench.queued([await bench.hand_in(name) for name in "ab"]):
        await bench.until_runs(2)

    async with bench.queued([await bench.hand_in(name) for name in ("bad", "c")]):
        await bench.until_runs(4)

    assert sorted(bench.runs[2:]) == ["a b bad", "a b bad c", "a b c"]
    assert bench.landed == ["a", "b", "c"]


async def test_only_runs_in_step_show_that_the_same_checks_can_go_side_by_side(bench):
    known = Window.of(bench.landing.branch)
    for span in (Span(10, 0, "test"), Span(10, 5, "test"), Span(10, 5.5, "lint")):
        known.note_pass(span)
    assert not known.runs_side_by_side

    known.note_pass(Span(10, 5.5, "test"))
    assert known.runs_side_by_side

    known.use_for("other checks")
    assert not known.runs_side_by_side


async def test_a_tasks_own_check_that_fails_beside_others_is_always_run_alone(bench, tmp_path):
    own = f"exec 9>{tmp_path}/port; flock -n 9; while test -e {bench.hold}; do sleep 0.02; done"
    work = [await bench.hand_in(name) for name in "abc"]
    known = Window.of(bench.landing.branch)
    known.note_pass(Span(1, 0, "test"))
    known.note_pass(Span(1, 0, "test"))

    async with bench.queued(
        [(replace(it, own_checks=bench.landing.checks(own)), done) for it, done in work]
    ):
        await anyio.sleep(1)

    assert sorted(bench.landed) == ["a", "b", "c"]


async def test_a_new_test_on_a_fixed_port_is_neither_blamed_nor_taken_for_proof(project, tmp_path):
    apply(project.path, *UNITTEST.layers)
    project.commit("Do shop", {})
    bench = Bench(await landing_on(project, window=3), tmp_path)
    bench.use(UNITTEST.check.replace("python", "python3"))
    await bench.start()
    known = Window.of(bench.landing.branch)
    known.note_pass(Span(1, 0, "test"))
    known.note_pass(Span(1, 0, "test"))
    # The first run to have the port keeps it until another has failed to get it.
    test = f"""
        import os, time, unittest
        class New(unittest.TestCase):
            def test_it(self):
                try:
                    os.mkdir("{tmp_path}/port")
                except OSError:
                    open("{tmp_path}/clashed", "w").close()
                    time.sleep(0.5)
                    self.fail("Address already in use")
                while not os.path.exists("{tmp_path}/clashed"):
                    time.sleep(0.02)
                os.rmdir("{tmp_path}/port")
    """
    files = {"new.py": "", "tests/test_new.py": dedent(test)}

    async with bench.queued([await bench.hand_in("a", files)]):
        pass

    findings = bench.outcomes["a"].submission.findings
    assert (bench.landed[1:], findings.added_that_fail_without, findings.flaky) == (["a"], 0, [])
    assert findings.has_clashed and known.size == 1


async def test_a_run_whose_tests_have_skipped_themselves_is_not_remembered(project, tmp_path):
    (server := tmp_path / "server").touch()
    test = "import os, unittest\nclass Db(unittest.TestCase):\n    def test_it(self):\n"
    project.commit(
        "Do db", {"test_db.py": f"{test}        os.path.exists('{server}') or self.skipTest('')"}
    )
    bench = Bench(await landing_on(project), tmp_path)
    bench.use(f"python3 -S -m unittest; touch {server}")
    await bench.start()
    work = [await bench.hand_in("a")]
    server.unlink()

    for outcome in (NeedsVerdict, Landed):
        async with bench.queued(work):
            pass
        assert isinstance(bench.outcomes["a"], outcome)


async def test_a_change_that_has_landed_already_ends_although_the_setup_fails(bench):
    bench.checks = []
    work = [await bench.hand_in(name, {"same": "1"}) for name in "ab"]
    async with bench.queued(work[:1]):
        pass
    bench.landing.branch.setup = "false"

    async with bench.queued(work[1:]):
        pass

    assert bench.outcomes["b"].commit is None


async def test_the_guards_runs_go_side_by_side_and_only_for_a_change_to_tests(project, tmp_path):
    apply(project.path, *UNITTEST.layers)
    project.commit("Do shop", {})
    bench = Bench(await landing_on(project, window=3), tmp_path)
    bench.use(UNITTEST.check.replace("python", "python3"))
    await bench.start()
    test = "import unittest, new\nclass New(unittest.TestCase):\n    def test_it(self): pass\n"

    async with bench.queued([await bench.hand_in("a", {"new.py": "", "tests/test_new.py": test})]):
        await bench.until_runs(3)
    findings = bench.outcomes["a"].submission.findings
    assert (len(bench.runs), findings.ran_old_tests, findings.added_that_fail_without) == (
        3,
        True,
        1,
    )

    async with bench.queued([await bench.hand_in("b")]):
        pass
    assert len(bench.runs) == 4 and isinstance(bench.outcomes["b"], Landed)


async def test_the_window_shrinks_after_failures_and_grows_back_also_after_a_restart(bench):
    branch = bench.landing.branch
    branch.window = 8
    sizes, before = [], Window.of(branch)
    for note in [before.note_failure] * 6 + [before.note_landing] * 2:
        note()
        sizes.append(Window(branch).size)

    assert sizes == [7, 5, 3, 2, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("cores", "free_gb", "container", "size"),
    [
        (8, 64, {}, 8),
        (8, 7, {}, 3),
        (8, 1, {}, 1),
        (8, 64, {"cpu.max": "200000 100000\n", "memory.max": "max\n"}, 2),
        (8, 64, {"cpu.max": "max 100000\n", "memory.max": f"{8 * 2**30}\n"}, 4),
    ],
)
def test_the_window_follows_the_cores_and_the_memory(
    monkeypatch, tmp_path, cores, free_gb, container, size
):
    memory = window.psutil.virtual_memory()._replace(available=free_gb * 2**30)
    for name, text in container.items():
        (tmp_path / name).write_text(text)

    with monkeypatch.context() as patched:
        patched.setattr(window.os, "sched_getaffinity", lambda _: range(cores), raising=False)
        patched.setattr(window.psutil, "virtual_memory", lambda: memory)
        patched.setattr(window, "_CONTAINERS_LIMITS", tmp_path)
        assert window.of_machine() == size
