import shutil

import pytest

from tests.manual import agents
from tests.manual.reader import Reader


@pytest.fixture
def newcomer(model, scratch, bubblewrap, request):
    """A reader who has the command, a key and an empty home."""
    made = Reader(model, scratch, rewrites=request.config.getoption("--rewrite-examples"))
    model.script(lambda request: True, agents.answer)
    yield made
    made.close()


@pytest.fixture
def reader(newcomer, empty_store):
    """A reader who is in the tutorial's repository."""
    shutil.copy(empty_store, newcomer.home / ".dsh-switchboard")  # That saves creating one.
    newcomer.make_shop()
    return newcomer
