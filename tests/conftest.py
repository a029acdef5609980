import gc
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# As in the `switchboard` command, since the usual threshold makes loading libraries slow.
gc.set_threshold(50_000)

pytest_plugins = [
    f"tests.support.{module.stem}" for module in sorted(Path(__file__).parent.glob("support/*.py"))
]
pytest.register_assert_rewrite(*pytest_plugins)  # Some import others before pytest loads those.

if sys.platform == "win32":  # These name signals that Windows lacks.
    collect_ignore = ["dsh/test_crashes.py", "dsh/test_halts.py", "dsh/test_runs.py"]

# In the order in which they run.
_LONG_TESTS = (
    "tests/dsh/",
    "tests/manual/",
    "tests/contract/",
    "tests/fuzz/",
    "tests/services/test_delivery_states.py",
    "tests/services/test_hold_states.py",
)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# No test may reach the developer's own store, dsh home or provider.
for name in [name for name in os.environ if name.startswith("DSH_") or name.endswith("_API_KEY")]:
    del os.environ[name]

# The tests expect English, whatever the developer's locale is.
os.environ["LC_MESSAGES"] = "C"
if os.environ.get("LC_ALL", "").startswith("zh"):
    del os.environ["LC_ALL"]

# Nor may one leave a team's copies in the developer's data directory.
_CACHE = Path(__file__).parents[1] / ".pytest_cache"
os.environ["XDG_DATA_HOME"] = str(_CACHE / f"data-{os.getpid()}")

# Scratch folders lie inside this checkout, which must not pass for their repository.
os.environ["GIT_CEILING_DIRECTORIES"] = str(_CACHE)

# A shell's background job ignores SIGINT, and so would each command that a test gives a Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--rewrite-examples", action="store_true", help="Write real output into the manual."
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Put the long tests first, so that the workers end together on short ones.

    The clients' tests spend half their time waiting, and would leave cores idle if they all ran at
    once. So they are spread over the first half of the short tests.
    """

    def place(item):
        matches = (n for n, start in enumerate(_LONG_TESTS) if item.nodeid.startswith(start))
        return next(matches, len(_LONG_TESTS))

    clients = [item for item in items if item.nodeid.startswith("tests/clients/")]
    items[:] = sorted((item for item in items if item not in clients), key=place)
    long_tests = sum(place(item) < len(_LONG_TESTS) for item in items)
    gap = (len(items) - long_tests) // (2 * len(clients) or 1)
    for n, item in enumerate(clients):
        items.insert(long_tests + n * (gap + 1), item)


def pytest_collection_finish():
    gc.freeze()  # Otherwise each collection walks every library and every collected test.


def pytest_sessionfinish():
    shutil.rmtree(os.environ["XDG_DATA_HOME"], ignore_errors=True)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
