"""A short soak. `make soak` runs the long one."""

import pytest

from benchmarks.soak import chats


@pytest.mark.slow_on_server
def test_a_short_soak_breaks_no_promise(scratch, database_url, quick_dsh):
    totals, broken = chats.run(
        scratch, postgres=bool(database_url), kills=5, messages=50, new_host=quick_dsh
    )

    assert broken == [], totals
