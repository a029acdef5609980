"""Kills a run of twelve tasks again and again, repeats its command, and audits what comes of it.

Each kill waits for a *moment*, such as a move of the branch, and follows it after a random delay.
So the kills reach stages that last only milliseconds, which a timer alone would miss.
"""

import itertools
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil

from benchmarks.soak import run_audit, run_project
from dsh_switchboard.harness.model import Reply, ScriptedModel
from tests.support.runs import Runs, reviewed_in

THIS_CHECKOUT = (sys.executable, "-m", "dsh_switchboard")
KILLS = 20
TASKS = len(run_project.NEEDS)
# A run's watchdog gives dsh seven seconds to exit by itself.
GONE_SECONDS = 15
STUCK_SECONDS = 120
SLOW_REPLY_SECONDS = 1.5
_KILLS_AT_THE_END = 2
_LAUNCH_VARIABLE = "SOAK_LAUNCH"


@dataclass(frozen=True)
class Scenario:
    victims: tuple[str, ...]
    review: bool


_PARTS = ("run", "dsh", "sidecar", "Ctrl-C")
SCENARIOS = {
    "no-kills": Scenario((), review=True),
    "group": Scenario(("group",), review=False),
    "group-review": Scenario(("group",), review=True),
    "parts": Scenario(_PARTS, review=False),
    "parts-review": Scenario(_PARTS, review=True),
}

_COPIES = "data/*/copies/*"
# Each of these moments comes when a file that matches is made or touched.
_FILES_OF = {
    "new store": "home/*.db",
    "new branch": "shop/.git/refs/heads/switchboard/*",
    "setup": f"{_COPIES}/*/*/.setting-up",
    "agent's command": f"{_COPIES}/*/work/.working",
    "hand-in": "shop/.git/refs/switchboard/*/t*",
    "merge": "shop/.git/refs/switchboard/*/merging",
    "check": f"{_COPIES}/queue-*/merge/.checking",
    "landing": "shop/.git/refs/switchboard/*/landing*",
    "branch moves": "shop/.git/refs/heads/switchboard/*",
}
# These are in seconds, and 0.2 for any other moment.
_LONGEST_DELAYS = {
    "first instant": 0.4,
    "start": 3,
    "request": 1,
    "review": 1,
    "last landing": 0.3,
    "clean-up": 0.05,
}
_IN_FILES_OF_A_TASK = [name for name in _FILES_OF if not name.startswith("new ")]
_OF_A_TASK = [*_IN_FILES_OF_A_TASK, "request", "last reply", "start"]


@dataclass(frozen=True)
class Kill:
    moment: str
    delay: float
    landed: int
    """The number of tasks that must have landed before the moment counts."""
    victim: str
    repeats_at_once: bool
    """Whether the command is repeated without waiting until the killed processes have gone."""


@dataclass(frozen=True)
class TimedReply(Reply):
    seconds: float = 0
    """How long the provider took."""


def draw_kills(chance, scenario):
    """Return the kills: three as the run is formed, two as it ends, and the rest in between."""
    if not scenario.victims:
        return []
    kinds = [*_OF_A_TASK, *(["review"] if scenario.review else [])]
    between = [*kinds, *chance.choices(kinds, k=KILLS - 5 - len(kinds))]
    chance.shuffle(between)
    moments = [
        *((name, 0) for name in ("first instant", "new store", "new branch")),
        *((name, n * (TASKS - 2) // len(between)) for n, name in enumerate(between)),
        *((name, TASKS) for name in ("last landing", "clean-up")),
    ]
    victims = list(itertools.islice(itertools.cycle(scenario.victims), KILLS))
    chance.shuffle(victims)
    return [
        # The square makes short delays likelier, since most stages are short.
        Kill(
            name,
            _LONGEST_DELAYS.get(name, 0.2) * chance.random() ** 2,
            landed,
            victim,
            chance.random() < 0.5,
        )
        for (name, landed), victim in zip(moments, victims, strict=True)
    ]


def _processes_of(launch):
    everyone = psutil.process_iter(["environ", "cmdline"])
    return [e for e in everyone if (e.info["environ"] or {}).get(_LAUNCH_VARIABLE) == launch]


def _outlasting(launch):
    """Wait for a launch's processes to go. Return how long that took, and end any that stay."""
    began = time.perf_counter()
    while (left := _processes_of(launch)) and time.perf_counter() < began + GONE_SECONDS:
        time.sleep(0.05)
    for process in left:
        with suppress(psutil.Error):
            process.kill()
    return time.perf_counter() - began, [process.info["cmdline"] for process in left]


class Soak:
    def __init__(self, runs, scenario, threads):
        self.runs, self.threads = runs, threads
        self.options = ["--usd", 100, "--setup", run_project.SETUP, "--check", run_project.CHECK]
        self.options += ["--review"] if scenario.review else []
        self.totals = Counter()
        self.faults = []
        self.process = None
        self.is_hit = False  # Whether the present launch has had a kill.
        self.cuts = []  # When each kill came, and by when no request could follow from before it.
        self.endings = []  # For each launch that has ended, a future of `_outlasting`.
        self.is_provider_slow = False
        self.serials = itertools.count(1000)
        runs.model.script(lambda request: True, self.answer)

    def answer(self, request):
        seconds = SLOW_REPLY_SECONDS if self.is_provider_slow else 0.05
        time.sleep(seconds)
        return TimedReply(run_project.answer(request), next(self.serials), seconds=seconds)

    def note(self, text):
        with (self.runs.root / "soak.log").open("a", encoding="utf-8") as log:
            print(time.strftime("%X"), text, file=log)

    def launch(self):
        self.totals["launches"] += 1
        self.launch_id = f"{self.runs.mark}-{self.totals['launches']}"
        self.runs.environment[_LAUNCH_VARIABLE] = self.launch_id
        self.process, self.is_hit = self.runs.start(*self.options), False

    def finish(self, *, waits=True):
        """Collect the present launch, once it has been killed or comes to its end."""
        done = self.runs.finish(self.process, STUCK_SECONDS)
        self.process = None
        self.note(f"exit {done.returncode}\n{done.said}")
        # Ctrl-C can also come while Python itself starts, before any of our code has run.
        is_pythons = done.said.endswith("KeyboardInterrupt\n") and ", in main\n" not in done.said
        if re.search("^Traceback", done.said, re.MULTILINE) and not is_pythons:
            self.faults.append(f"a traceback: {done.said[-300:]}")
        if done.returncode and not self.is_hit:
            self.faults.append(f"it gave up with no kill: {done.said[-300:]}")
        self.endings.append(self.threads.submit(_outlasting, self.launch_id))
        if waits:
            self.endings[-1].result()
        return done

    def landed(self):
        log = self.runs.shop.path / ".git/logs/refs/heads" / run_audit.BRANCH
        return log.read_text(encoding="utf-8").count("\tLand ") if log.exists() else 0

    def signs_of(self, moment):
        """Return a set that gains an element whenever the moment comes."""
        model = self.runs.model
        if moment in ("request", "review"):
            return {each.at for each in model.requests(reviewed_in if moment == "review" else None)}
        if moment == "last reply":
            return {asked.at for asked, reply in model.ledger if isinstance(reply.content, str)}
        signs = set()
        with suppress(OSError):
            for path in self.runs.root.glob(_FILES_OF[moment]):
                signs.add((path, path.stat().st_mtime_ns))
        return signs

    def wait_until(self, has_come):
        """Wait while the command runs. If it ends unfinished, as after many crashes, repeat it."""
        deadline = time.perf_counter() + STUCK_SECONDS
        while not (found := has_come()):
            if self.process.poll() is not None:
                if self.finish().returncode == 0:
                    return None
                self.launch()
            if time.perf_counter() > deadline:
                raise TimeoutError
            time.sleep(0.005)
        return found

    def wait_for(self, kill):
        """Return the kill's moment once it has come. If the run has got ahead, any will do."""
        if not self.wait_until(lambda: self.landed() >= kill.landed):
            return None
        if kill.moment in ("first instant", "start", "last landing"):
            return kill.moment
        if kill.moment == "clean-up":
            return self.wait_until(lambda: not self.signs_of("setup") and kill.moment)
        self.is_provider_slow = kill.moment in ("request", "review")
        before = {name: self.signs_of(name) for name in (kill.moment, *_IN_FILES_OF_A_TASK)}
        # The store and the branch are made only once, perhaps before an earlier kill.
        if before[kill.moment] and kill.moment.startswith("new "):
            return "start"

        def moment_now():
            landed = self.landed()
            wanted = [kill.moment] if landed <= kill.landed + 1 else before
            come = (name for name in wanted if self.signs_of(name) - before[name])
            return next(come, landed == TASKS and "last landing")

        return self.wait_until(moment_now)

    def part_of_run(self, victim):
        """Return the launch's dsh or its sidecar, if that is running."""
        word = "--no-open" if victim == "dsh" else "dsh_switchboard.entrypoints.sidecar"
        found = [e for e in _processes_of(self.launch_id) if word in (e.info["cmdline"] or ())]
        return min(found, key=psutil.Process.create_time, default=None)

    def strike(self, kill):
        """Carry out one kill. Return False if the run was over before it."""
        if self.process is None:
            self.launch()
        moment = self.wait_for(kill)
        time.sleep(kill.delay)
        self.is_provider_slow = False
        target = None
        if moment and kill.victim in ("dsh", "sidecar"):
            target = self.wait_until(lambda: self.part_of_run(kill.victim))
        if self.process is None or self.process.poll() is not None:
            return False
        self.note(f"{kill} at {moment}, with {self.landed()} landed")
        self.totals.update([f"kills of {kill.victim}", f"at {moment}"])
        self.is_hit = True
        at = time.perf_counter()
        if target:
            with suppress(psutil.NoSuchProcess):
                target.kill()
        elif kill.victim == "run":
            self.process.kill()
        else:
            os.killpg(self.process.pid, signal.SIGKILL if kill.victim == "group" else signal.SIGINT)
        if not target:
            self.finish(waits=not kill.repeats_at_once)
        if kill.victim != "sidecar":  # dsh keeps count of its requests while it has no sidecar.
            self.cuts.append((at, time.perf_counter() + 1))
        return True

    def go_through(self, kills):
        """Carry out the kills, let the run finish, and return the last launch's result."""
        for kill in kills:
            if not self.strike(kill):
                self.totals["kills that came too late"] += 1
        if self.totals["kills that came too late"] > _KILLS_AT_THE_END:
            self.faults.append("the run was over before its kills")
        done = self.finish() if self.process else None
        if done is None or done.returncode:
            self.launch()
            done = self.finish()
        seconds, left = zip(*(each.result() for each in self.endings), strict=True)
        self.totals["slowest end of all processes, s"] = round(max(seconds), 1)
        self.faults += [f"processes were left: {each}" for each in left if each]
        return done.result


def _prepare_checkout(runs):
    """Give the person a project, with changes that are staged, unstaged and not in git."""
    shop = runs.shop
    shop.git("rm", "price")
    for name, text in run_project.FILES.items():
        shop.write(name, text)
    shop.git("add", "--all")
    shop.git("commit", "--amend", "--message=Start")
    shop.write("CHANGES", "Staged\n")
    shop.git("add", "CHANGES")
    shop.write("CHANGES", "Not staged\n")
    runs.write_plan(*run_project.TITLES)


def run(root, *, scenario, command=THIS_CHECKOUT, seed=1):
    """Run one scenario, and return its totals and the faults that were found."""
    with ScriptedModel() as model, ThreadPoolExecutor() as threads:
        runs = Runs(model, root, command)
        _prepare_checkout(runs)
        before = run_audit.checkout_state(runs.shop)
        soak = Soak(runs, scenario, threads)
        try:
            result = soak.go_through(draw_kills(random.Random(f"{seed} {scenario}"), scenario))
        except (TimeoutError, subprocess.TimeoutExpired):
            result = None
        finally:
            if soak.process:
                soak.note(runs.kill(soak.process).said)
            runs.close()
        faults = soak.faults
        if result is None or result["state"] != "done":
            return dict(soak.totals), [*faults, "the run did not finish"]
        if run_audit.checkout_state(runs.shop) != before:
            faults.append("the person's checkout has changed")
        faults += run_audit.of_branch(runs, result)
        faults += run_audit.of_attempts(result, review=scenario.review)
        faults += run_audit.of_remains(runs)
        faults += run_audit.of_bill(runs, result, soak.cuts, soak.totals)
        soak.totals["attempts"] = sum(task["attempts"] for task in result["tasks"])
    return dict(sorted(soak.totals.items())), faults
