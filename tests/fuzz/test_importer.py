"""Whatever the old suites' files hold, the import reports it and leaves a store that works."""

import traceback

from dsh_switchboard.admin.importer import running
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.store import transfer
from dsh_switchboard.store.tables import metadata
from tests.admin.test_import import old_files
from tests.support.fuzzing import as_json, damaged, mutated

CONFIG = {"stateDir": "state", "domainsFile": "domains.json", "indexFile": "labels.json"}
CONFIG |= {"domainSessionModel": {"provider": "p", "model": "m"}}
# JSON is YAML too.
PATCH = [{"insert": [{"id": "domain-bridge", "config": CONFIG}]}]
LISTINGS = ("team_status", "list_domain_owners", "plasmid_search", "skill_list", "mailbox_check")


def write_spoiled(chance, home, files):
    for name, content in files.items():
        for _ in range(chance.randrange(3)):
            content = mutated(chance, content)
        lines = content if name.endswith(".jsonl") and isinstance(content, list) else [content]
        data = b"\n".join(as_json(chance, each) for each in lines)
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(damaged(chance, data) if chance.random() < 0.05 else data)


def forget_imports(tx):
    for table in reversed(transfer.lasting(metadata)):
        if table.name != "sessions":
            tx.execute(table.delete())


async def test_the_import_reports_what_is_wrong_and_never_fails(world, rounds, monkeypatch):
    home, captain, faults = world.root / "old", await world.session(), {}
    bridge = home / "dsh-domain-bridge"
    monkeypatch.setenv("DSH_DOMAIN_BRIDGE_HOME", str(bridge))
    files = old_files(captain.id, "member") | {"cordis.patch.yml": PATCH}
    for chance in rounds(10):
        write_spoiled(chance, home, files)
        try:
            report = await running.run(world.hub, home, lambda total: int, dry_run=False)
            "\n".join([*report.problems, *report.notes]).encode()
            load_settings(world.home)
            for tool in LISTINGS:
                assert (await captain.call(tool)).get("reason") != "internal-error", tool
        except Exception as error:  # noqa: BLE001
            faults[repr(error)[:60]] = traceback.format_tb(error.__traceback__)[-3:]
        await world.settle()
        await world.store.write(forget_imports)
        (world.home / "config.toml").unlink(missing_ok=True)

    assert not faults, "\n".join(f"{key}\n{why}" for key, why in faults.items())
