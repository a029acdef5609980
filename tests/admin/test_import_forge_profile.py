"""What dsh-forge leaves in a profile: the rows that load it, and its settings."""

import pytest

from dsh_switchboard.admin.importer import originals_in
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.settings import load_settings

ROWS = "- insert:\n    - {id: teamhub, name: ./plugins/teamhub.mjs}\n"
ROUTING = """
- insert:
    - id: modelroute
      name: ./plugins/modelroute.mjs
      config:
        plan: my-gateway
        planProvider: {qwen: 网关}
        series:
          glm.4: {match: glm, tiers: [air, plus]}
          kimi: {match: !!js /^(kimi|moonshot)/i}
          odd: {match: !!js process.exit()}
"""


@pytest.mark.parametrize(
    ("patch", "loads"),
    [
        (f"# dsh-suite:start\n{ROWS}# dsh-suite:end\n", True),
        (ROWS, True),
        ("# dsh-suite:start\n- [torn", True),
        (ROWS + "- {id: teamhub, disabled: true}", False),
        ("# dsh-forge was here\n# dsh-suite:start\n# dsh-suite:end\n", False),
        (ROWS.replace("teamhub", "mine"), False),
    ],
)
def test_forge_is_noticed_while_its_rows_load(tmp_path, patch, loads):
    path = tmp_path / "profiles" / "web" / "cordis.patch.yml"
    write_file(path, patch)

    assert list(originals_in(tmp_path)) == [(path, "dsh-forge")] * loads


async def test_the_plan_and_the_series_come_in_once(world, cli):
    write_file(world.root / ".dsh/profiles/web/cordis.patch.yml", ROUTING)

    done = cli.run("import")
    written = (world.home / "config.toml").read_bytes()
    cli.run("import")

    assert load_settings(world.home).models.model_dump() == {
        "plan": "my-gateway",
        "plan_provider": {"qwen": "网关"},
        "series": {
            "glm.4": {"match": ["glm"], "tiers": ["air", "plus"]},
            "kimi": {"match": ["kimi", "moonshot"], "tiers": []},
        },
    }
    assert (done.returncode, "series odd" in done.stderr) == (1, True)
    assert (world.home / "config.toml").read_bytes() == written


async def test_the_homes_patch_wins_and_the_persons_own_section_stays(world, cli):
    write_file(world.root / ".dsh/profiles/web/cordis.patch.yml", ROUTING)
    write_file(world.root / ".dsh/cordis.patch.yml", "- {id: modelroute, config: {plan: other}}")
    write_file(world.home / "config.toml", "[models]\n")

    report = cli.ok("import")

    assert ("Add to [models]" in report, 'plan = "other"' in report) == (True, True)
    assert (world.home / "config.toml").read_text() == "[models]\n"
