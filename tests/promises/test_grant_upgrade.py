"""A standing grant from before format 0020, which was known by its words alone, still holds."""

from contextlib import closing

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.store import Store, Transaction
from dsh_switchboard.store.engine import dialect_for
from tests.support.old_formats import fill_with_old_format


async def test_an_old_grant_covers_what_the_same_call_asks_for_now(world, tmp_path):
    caller = await world.session()
    receipt = await caller.call(
        "model_call", provider="scripted", model="deepseek-pro", prompt="Hi"
    )
    asked = await world.store.read(approvals.get, receipt["approvalId"])

    with closing(dialect_for(Settings(home=tmp_path))) as dialect:
        fill_with_old_format(dialect, "0009", "", tmp_path / "old.db")
        Store(dialect).upgrade(tmp_path)
        with dialect.reading() as connection:
            grant = approvals.get(Transaction(connection, dialect), "a-7aa49ee736")

    assert (grant.status, grant.lasting, grant.subject) == ("allowed", True, asked.subject)
