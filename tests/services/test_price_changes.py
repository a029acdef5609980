"""Prices that are saved while a process runs."""

import pytest

from dsh_switchboard.services.money import config_watcher

PRICE = '[prices."house"]\ninput = {}\noutput = 0\n'


@pytest.fixture(autouse=True)
def _look_often(monkeypatch):
    monkeypatch.setattr(config_watcher, "LOOK_SECONDS", 0.01)


async def test_each_way_of_saving_takes_effect_and_a_broken_file_changes_nothing(world):
    hub = world.hub
    config, draft = hub.settings.home / "config.toml", hub.settings.home / "draft"

    def price():
        return hub.settings.prices["house"].input if hub.settings.prices else None

    config.write_text(PRICE.format(1))
    await world.eventually(lambda: price() == 1)
    draft.write_text(PRICE.format(2))
    draft.replace(config)
    await world.eventually(lambda: price() == 2)

    config.write_text(PRICE.format("3,5"))
    await world.eventually(lambda: hub.config.problem)
    assert ("line 2" in hub.config.problem, price()) == (True, 2)

    config.write_text(PRICE.format(3.5), encoding="utf-8-sig", newline="\r\n")
    await world.eventually(lambda: price() == 3.5)
    assert hub.config.problem is None
    config.unlink()
    await world.eventually(lambda: price() is None)


async def test_a_file_that_an_editor_has_only_just_emptied_is_not_read(world, monkeypatch):
    settings, stamp, looks = world.hub.settings, config_watcher._stamp, []
    config = settings.home / "config.toml"
    config.write_text(PRICE.format(1))
    await world.eventually(lambda: settings.prices)

    def look(path):
        looks.append(bool(settings.prices))
        if len(looks) == 5:
            config.write_text(PRICE.format(2))
        return stamp(path)

    config.write_text("")
    monkeypatch.setattr(config_watcher, "_stamp", look)

    await world.eventually(lambda: settings.prices and settings.prices["house"].input == 2)
    assert all(looks)
