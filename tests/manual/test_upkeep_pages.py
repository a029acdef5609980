"""The pages on money, notifications, settings and looking after an installation."""

import json

from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.settings import load_settings
from tests.manual import pages


def caps_of(reader):
    return json.loads(reader.ok("switchboard cap list --json"))


def test_a_run_is_costed_and_caps_are_set(reader):
    def run():
        reader.write("PLAN.md", "# Coupons\n\n- [ ] Add a discount function\n")
        reader.ok('git commit -q -am "Shorten the plan"')
        reader.ok("switchboard run PLAN.md --usd 1 --yes")

    before = {"switchboard cost": run, "cap set shop": lambda: reader.open_chats("Shop")}

    reader.follow("how-to/limit-spending.md", before=before)
    reader.follow("reference/money.md")

    (night,) = caps_of(reader)
    assert (night["limit"], night["per"], night["spent"]) == (20, None, 0)
    assert load_settings(reader.home / ".dsh-switchboard").prices["ollama/qwen3:8b"].input == 0


def test_a_test_notification_reaches_the_command(reader):
    # A block with a title is written as the settings, and its URL would really be sent to.
    page = "how-to/get-notified.md"
    assert not any(block.title and "urls" in block.text for block in pages.blocks_of(page))

    reader.follow(page)

    sent = json.loads((reader.home / "notifications.jsonl").read_text())
    assert [event["kind"] for event in sent["events"]] == ["test"]


def test_switchboard_joins_a_dsh_and_imports_its_data(newcomer):
    own_dsh, session = newcomer.home / ".dsh", "session-00000000-0000-4000-8000-000000000000"
    message = {"id": "old-1", "from": None, "to": session, "text": "Hello", "ts": 1760000000000}
    mailbox = {"unit": {"name": "agent_mailbox", "version": 0}, "tables": {"msg": {"m": message}}}
    skill = {"name": "house-style", "description": "Our style", "content": "Be brief."}
    write_json(own_dsh / "storages/agent_mailbox.json", mailbox)
    write_json(own_dsh / "skillmanager/registry.json", {"version": 1, "skills": [skill]})
    bundle = own_dsh / "profiles/web/node_modules/dsh-switchboard"

    def is_installed():
        assert bundle.exists()

    newcomer.follow("how-to/use-your-own-dsh.md", before={"uninstall": is_installed})

    assert not bundle.exists()
    assert "house-style" in newcomer.ok("switchboard skills list")


def test_a_restore_brings_back_what_was_backed_up(newcomer):
    newcomer.ok("switchboard cap set all --usd 20")

    newcomer.follow(
        "how-to/back-up.md",
        before={"db restore": lambda: newcomer.ok("switchboard cap remove all")},
    )

    assert len(caps_of(newcomer)) == 1


def test_the_store_moves_to_postgresql(reader, postgres_url):
    page = "how-to/several-machines.md"
    shown = "postgresql://switchboard:PASSWORD@db.example.com/switchboard?sslmode=require"
    masked = "postgresql://switchboard:***@"
    reader.shown_as[postgres_url] = shown
    reader.shown_as[postgres_url.partition("@")[2]] = "db.example.com/switchboard"
    # Any other URL in an example would be typed as it stands.
    assert not any(
        "postgresql:" in each.text.replace(shown, "").replace(masked, "")
        for each in pages.blocks_of(page)
    )
    reader.ok("switchboard cap set all --usd 20")

    reader.follow(page)

    (reader.home / ".dsh-switchboard/switchboard.db").unlink()
    assert len(caps_of(reader)) == 1


def test_the_settings_load_and_a_wrong_one_is_named(newcomer):
    newcomer.follow("reference/settings.md", failing=["=soon"])

    assert load_settings(newcomer.home / ".dsh-switchboard").tools.disabled == ["git", "plugins"]


def test_doctor_finds_the_sandbox(reader):
    reader.follow("reference/sandbox.md")


def test_the_board_is_served_until_ctrl_c(newcomer):
    newcomer.follow("reference/board.md", interrupting={"switchboard board": r"Ctrl-C.*\n"})
