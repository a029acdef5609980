"""A list of models: a task moves up after a failed attempt, and the report says what each did."""

import pytest

from dsh_switchboard.admin.runs import estimate
from dsh_switchboard.features.teams.runs import Limit
from dsh_switchboard.services.money.totals import Amount

FLASH, PRO, QWEN = "scripted/deepseek-flash", "scripted/deepseek-pro", "scripted/qwen-flash"
NOT_BAD = ["test ! -e bad"]


async def model_of(fake_run, task_id):
    return str((await fake_run.staff())[f"{task_id}-developer"].rights.route)


async def until_on(fake_run, task_id, model):
    async def has_it():
        return await fake_run.staff() and await model_of(fake_run, task_id) == model

    await fake_run.world.eventually(has_it)


async def test_a_task_moves_up_with_its_files_and_the_evidence_and_the_next_starts_cheap(fake_run):
    shown = await fake_run.launch(["A", "In cents."], "B", models=[FLASH, PRO], checks=NOT_BAD)
    assert f"{PRO} (developer, from attempt 2)" in shown
    first = await fake_run.do("t1", {"bad": "", "good": ""})

    await until_on(fake_run, "t1", PRO)
    second = await fake_run.agent("t1-developer", 'test ! -e bad" exited with 1')
    assert "In cents." in second.read and second.id != first.id
    (second.copy / "bad").unlink()
    await second.end_turn()

    await fake_run.agent("t2-developer")
    assert await model_of(fake_run, "t2") == FLASH
    assert fake_run.shop.git("ls-tree", "--name-only", "switchboard/shop", "good") == "good"


async def test_every_model_gets_a_try_even_if_a_cheaper_one_gives_up(fake_run):
    models = [QWEN, FLASH, PRO, "other/deepseek-pro"]
    await fake_run.launch("A", models=models, checks=NOT_BAD)

    for model in models:
        await until_on(fake_run, "t1", model)
        agent = await fake_run.agent("t1-developer", "" if model == QWEN else "Too hard")
        await agent.call("task_report", outcome="failed", reason="Too hard")
        await agent.end_turn()

    assert "Too hard" in (await fake_run.until("t1", status="failed"))["failure"]


async def test_a_conflict_is_no_reason_to_move_up(fake_run):
    await fake_run.launch("A", "B", parallel=True, models=[FLASH, PRO])
    agent = await fake_run.agent("t2-developer")
    await fake_run.do("t1", {"price": "2\n"})
    await fake_run.until("t1", status="completed")

    (agent.copy / "price").write_text("3\n")
    await agent.end_turn()

    assert (await fake_run.agent("t2-developer", "conflicts")).id == agent.id
    assert await model_of(fake_run, "t2") == FLASH


@pytest.mark.parametrize(
    ("samples", "cap", "said"),
    [
        ([], 10, []),
        (
            [estimate.Sample(3, 1000, 10**8, True), estimate.Sample(1, 5000, 5 * 10**8, True)],
            10,
            [
                "about $2.00 ($1.00 to $5.00) and 20,000 tokens, "
                "going by 4 tasks of 2 earlier runs here"
            ],
        ),
        (
            [estimate.Sample(1, 1000, 10**9, False)],
            9,
            [
                "about $10.00 and 10,000 tokens, going by 1 task of an earlier run here",
                "They had other models, so their tokens are priced as this run's first.",
                "That is more than the cap leaves.",
            ],
        ),
        (
            [estimate.Sample(1, 1000, None, True)],
            1,
            ["about 10,000 tokens, going by 1 task of an earlier run here"],
        ),
    ],
)
def test_the_estimate_weighs_each_run_by_its_tasks(samples, cap, said):
    limit = Limit(unit="usd", amount=cap * 10**9)

    assert estimate.in_words(samples, limit, 10, Amount()) == said
