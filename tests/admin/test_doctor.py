"""What `doctor` finds in a dsh home, and in what a host has noted."""

import json

import pytest

from dsh_switchboard.admin import collisions, doctor
from dsh_switchboard.core.files import write_file


@pytest.mark.parametrize(
    ("text", "named"), [("", True), ("\ufeff# dsh-suite:start\r\n", True), ("[]", False)]
)
def test_a_settings_file_with_no_rows_left_is_named(cli, tmp_path, text, named):
    write_file(tmp_path / ".dsh/profiles/web/cordis.patch.yml", text)

    findings = json.loads(cli.run("doctor", "--json").stdout)

    assert ("Write [] in it." in [each.get("fix") for each in findings]) == named


@pytest.mark.parametrize(("count", "level"), [(128, "ok"), (129, "warning")])
async def test_more_tools_than_some_providers_take_is_a_warning(world, monkeypatch, count, level):
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(world.home))
    monkeypatch.setenv("DSH_SWITCHBOARD_DB", world.database_url or "")
    monkeypatch.setattr(collisions, "most_tools_offered", lambda tx, home: count)

    (finding,) = [each for each in await doctor.examine() if each.id == "tool-count"]

    assert (finding.level, "lean" in (finding.fix or "")) == (level, level == "warning")
