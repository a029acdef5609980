"""Fixtures that run real dsh against the scripted model."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
from filelock import lock_descriptor

from dsh_switchboard.harness.driver import Dsh, eventually
from dsh_switchboard.harness.model import ScriptedModel
from dsh_switchboard.services.sessions import pids
from tests.support.quick_dsh import QuickDsh
from tests.support.sidecar_forks import fork_server
from tests.support.tidying import SpareHost, stop_sessions

SWITCHBOARD = [sys.executable, "-m", "dsh_switchboard"]


class WebCommand(Dsh):
    """A host started by the `switchboard web` command itself."""

    def __init__(self, *arguments, port=0, **options):
        super().__init__(*arguments, **options)
        self.port = port

    def command(self, patch):
        return [*SWITCHBOARD, "web", "--no-open", "--patch", patch, "--port", str(self.port)]


def is_alive(pid):
    """False also for a process that has ended but that nobody has reaped."""
    return pids.born(pid) is not None


def freeze_sidecar(dsh):
    """Stop the sidecar while it neither holds the store's lock nor stands in line for it."""
    sidecar = psutil.Process(dsh.sidecar_pid())

    def is_free(lock):
        with (dsh.home / f"switchboard.db.{lock}").open() as file:
            return lock_descriptor(file.fileno(), blocking=False)

    def has_stopped():
        with suppress(psutil.NoSuchProcess):  # A thread ended meanwhile.
            threads = [psutil.Process(thread.id) for thread in sidecar.threads()]
            return all(thread.status() == psutil.STATUS_STOPPED for thread in threads)

    def froze_outside_the_lock():
        sidecar.suspend()
        eventually(has_stopped if psutil.LINUX else lambda: sidecar.status() == "stopped")
        if is_free("lock") and is_free("next"):
            return True
        sidecar.resume()
        return False

    eventually(froze_outside_the_lock)
    return sidecar


@pytest.fixture(scope="session")
def model():
    """The scripted model. Its scripts, blocks and recorded requests last for one test."""
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(autouse=True)
def _reset_model(request):
    scripted = request.getfixturevalue("model") if "model" in request.fixturenames else None
    yield
    if isinstance(scripted, ScriptedModel):
        scripted.reset()


@pytest.fixture(scope="session")
def scratch_root(pytestconfig):
    # Not in the system's temp directory, which dsh's sandbox treats unlike any other.
    with tempfile.TemporaryDirectory(dir=pytestconfig.cache.mkdir("scratch")) as root:
        yield Path(root)


@pytest.fixture
def scratch(scratch_root):
    """Like `tmp_path`, but outside the system's temp directory."""
    return Path(tempfile.mkdtemp(dir=scratch_root))


@pytest.fixture(scope="session")
def _lasting_hosts():
    """What closes the hosts that outlive a test. Each starts again if it is needed later."""
    with ExitStack() as hosts:
        yield hosts


@pytest.fixture(autouse=True)
def _close_idle_hosts(request, _lasting_hosts):
    """An idle host and its sidecar still take some processor time, which adds up over the suite."""
    if not request.node.nodeid.startswith("tests/dsh/"):
        _lasting_hosts.close()


@pytest.fixture(scope="session")
def _shared_dsh(model, scratch_root, quick_dsh, _lasting_hosts):
    @functools.cache
    def get():
        home = Path(tempfile.mkdtemp(prefix="shared-", dir=scratch_root), "home")
        _lasting_hosts.callback(get.cache_clear)
        return _lasting_hosts.enter_context(quick_dsh(model, home))

    with _lasting_hosts:  # The host must end before the model and the fork server do.
        yield get


@pytest.fixture
def dsh(_shared_dsh):
    """The `QuickDsh` that a worker's tests share. Prefer it to `spare_dsh` and `new_dsh`.

    Make your own sessions, and change nothing global.
    """
    host = _shared_dsh()
    yield host
    stop_sessions(host)


@pytest.fixture(scope="session")
def quick_dsh():
    """What to call in place of `Dsh`, for a `QuickDsh`. It is `Dsh` where there is no fork."""
    if not hasattr(os, "fork"):
        yield lambda *arguments, has_page=False, **options: Dsh(*arguments, **options)
        return
    with fork_server() as forks:
        yield functools.partial(QuickDsh, forks=forks)


@pytest.fixture(scope="session")
def _spare_host(model, scratch_root, quick_dsh, empty_store):
    def start():
        home = Path(tempfile.mkdtemp(prefix="spare-", dir=scratch_root), "home")
        home.mkdir()
        shutil.copy(empty_store, home)
        return quick_dsh(model, home).start()

    with closing(SpareHost(start)) as spare:
        yield spare


@pytest.fixture
def spare_dsh(_spare_host, _lasting_hosts):
    """A `QuickDsh` that the test may halt, kill and restart.

    It has the default settings and no pause, cap, team or approval. But earlier tests may have left
    archived sessions, ended teams, mail and costs in it.
    """
    _lasting_hosts.callback(_spare_host.close)
    yield _spare_host.lend()
    _spare_host.take_back()


@pytest.fixture
def new_dsh(model, scratch, quick_dsh, empty_store, request):
    """Start a private host. `config` is the text of config.toml; the rest goes to `Dsh`.

    Each host has a new home, unless `home=other.home` shares a store. Hosts on one store share
    dsh's home too, unless given a `dsh_home`.

    The host is a `QuickDsh`, with dsh's page if the test uses a browser. One that is `as_shipped`
    has all of dsh's plugins and starts its sidecar as a user's does.
    """
    with ExitStack() as hosts:

        def start(home=None, config=None, start=True, as_shipped=False, **options):
            if home is None:
                home = Path(tempfile.mkdtemp(prefix="home-", dir=scratch))
                if not as_shipped:
                    shutil.copy(empty_store, home)
            if config is not None:
                home.mkdir(parents=True, exist_ok=True)
                (home / "config.toml").write_text(config, encoding="utf-8")
            if as_shipped:
                host = Dsh(model, home, **options)
            else:
                host = quick_dsh(model, home, has_page="page" in request.fixturenames, **options)
            hosts.callback(host.close)
            return host.start() if start else host

        yield start


@pytest.fixture(scope="session")
def bubblewrap():
    """dsh's shell sandbox needs it on Linux."""
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    if subprocess.run(["bwrap", "--ro-bind", "/", "/", "true"], capture_output=True).returncode:
        pytest.skip("bubblewrap cannot create a sandbox here")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for host in item.funcargs.values():
            if isinstance(host, Dsh):
                report.sections.append(("dsh output", host.output[-4000:]))
    return _forbid_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip_in_ci((yield))


def _forbid_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips: {report.longrepr}"
    return report
