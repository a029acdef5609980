"""The tutorial, and the pages on runs: each command is typed into a terminal, as a reader would."""

from tests.manual.reader import CHECKOUT, TUTORIAL
from tests.support.repositories import Checkout


def test_the_tutorial_leads_from_a_clone_to_a_merged_branch(newcomer):
    newcomer.command.unlink()
    del newcomer.environment["DEEPSEEK_API_KEY"]
    newcomer.ok(f"cd '{CHECKOUT}'")

    newcomer.follow(TUTORIAL)

    assert len(Checkout(newcomer.shop).subjects("main")) == 4
    assert "SAVE10" in (newcomer.shop / "README.md").read_text()
