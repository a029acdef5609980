"""`switchboard import`."""

import json
import tomllib

import pytest
from sqlalchemy import select

from dsh_switchboard.features.skills import library
from dsh_switchboard.store import transfer
from dsh_switchboard.store.tables import metadata

AT = "2026-10-13T08:00:00.000Z"
SECRET = "sk-" + "a1" * 16


def unit(**tables):
    return {"unit": {"name": "x", "version": 0}, "global": None, "tables": tables}


def old_files(captain, member):
    def line(id_, status, content):
        return {
            "id": id_,
            "at": AT,
            "from": captain,
            "key": "shop:docs",
            "content": content,
            "status": status,
        }

    wrapped = f"[cross-session message from Lead ({captain})]\n你好\n[cross-session message end]"
    team = {
        "teamId": "team-old",
        "name": "Old",
        "captain": captain,
        "members": [{"id": "Dev", "sessionId": member, "role": "dev", "createdAt": 1}],
        "tasks": [
            {"id": "t1", "title": "A", "status": "completed", "output": "Done", "assignee": "Dev"},
            {
                "id": "t4",
                "title": "B",
                "status": "pending",
                "dependencies": ["t1"],
                "assignee": member,
            },
        ],
        "nextTask": 7,
    }
    fix = {"id": "P-007", "type": "fix", "status": "idea", "when": "旧的教训", "createdAt": AT}
    fitness = {"worked": 1, "failed": 3, "score": 0.25, "recent": [{"at": AT, "outcome": "failed"}]}
    content = "---\ndisable-model-invocation: true\n---\nc"
    skill = {"name": "style", "description": "d", "content": content, "enabled": True}
    bridge = "dsh-domain-bridge"
    return {
        "storages/agent_mailbox.json": unit(
            msg={
                "m": {
                    "id": "old-1",
                    "from": None,
                    "to": captain,
                    "text": wrapped,
                    "ts": 1760000000000,
                }
            }
        ),
        "storages/agent_teams.json": unit(
            team={captain: team},
            archive={"team-done": team | {"teamId": "team-done", "archivedAt": 5}},
        ),
        "skillmanager/registry.json": {
            "version": 1,
            "skills": [skill, skill | {"name": "agent-teamwork"}],
        },
        "injector/registry.json": {
            "version": 1,
            "plugins": [{"name": "greeter", "dir": "/plugins/greeter"}],
        },
        "plasmids/registry.json": {"version": 1, "entries": [fix | {"fitness": fitness}]},
        "auto-plugins.json": {
            "version": 1,
            "plugins": [{"idPrefix": "sklui", "name": "Skill panel"}],
        },
        f"{bridge}/config.json": {"indexFile": "/labels.json"},
        f"{bridge}/domains.json": {"owners": {"shop:docs": {"sessionId": captain, "since": AT}}},
        f"{bridge}/state/domains/a.json": {"scope": "project", "key": "blog", "paused": True},
        f"{bridge}/state/domains/b.json": {"key": "shop:gone", "terminatedAt": AT},
        f"{bridge}/state/inbox/q.jsonl": [
            line("old-2", "delivered", "Long ago"),
            line("old-3", "pending", [{"type": "text", "text": "Blocks"}]),
        ],
    }


class Old:
    def __init__(self, world, captain, member):
        self.world, self.captain, self.member = world, captain, member
        self.home = world.root / ".dsh"
        self.files = old_files(captain.id, member.id)

    def write(self, **style):
        for name, content in self.files.items():
            lines = content if name.endswith("l") else [content]
            indent = None if name.endswith("l") else 1
            text = "\n".join(
                each
                if isinstance(each, str)
                else json.dumps(each, indent=indent, ensure_ascii=False)
                for each in lines
            )
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text, **{"encoding": "utf-8"} | style)

    def sources(self):
        return {path: path.read_bytes() for path in self.home.rglob("*") if path.is_file()}

    async def stored(self):
        tables = [table for table in transfer.lasting(metadata) if table.name != "sessions"]
        return await self.world.store.read(lambda tx: [tx.execute(select(t)).all() for t in tables])


@pytest.fixture
async def old(world):
    captain = await world.session()
    member = await world.session(parent=captain)
    await member.unload()
    return Old(world, captain, member)


@pytest.mark.parametrize("style", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
async def test_everything_comes_in_once_and_waits_for_the_release(world, cli, old, style):
    old.write(**style)
    sources, empty, captain = old.sources(), await old.stored(), old.captain

    preview = cli.ok("import", "--dry-run")
    assert (await old.stored(), (world.home / "config.toml").exists()) == (empty, False)
    report = cli.ok("import")
    stored = await old.stored()

    counts = (
        "messages: 3, teams: 2, skills: 2, plugins: 1, lessons: 1, domains: 1, domain states: 2."
    )
    assert (counts in preview, counts in report, "Skill panel" in report) == (True, True, True)
    assert cli.ok("import").startswith("Imported nothing")
    assert (await old.stored(), old.sources()) == (stored, sources)
    assert (await captain.call("team_status"))["tasks"][1]["cause"] == "paused"
    assert (await captain.call("team_create_task", title="New"))["taskId"] == "t7"
    lesson = (await captain.call("plasmid_search", query="教训"))["results"][0]
    assert (lesson["id"], lesson["createdAt"], lesson["fitness"]["score"]) == ("P-007", AT, 0.25)
    state = (await captain.call("list_domain_owners"))["domainState"]
    assert (state["terminated"][0]["key"], state["pausedRecords"][0]["key"]) == (
        "shop:gone",
        "blog",
    )
    assert (captain.inbox, old.member.inbox) == ([], [])
    skill = await world.store.read(library.whole, "style")
    assert (skill.content, skill.model_invocable) == ("c", False)
    assert "import --release" in cli.ok("report")

    cli.ok("import", "--release")

    await world.eventually(lambda: len(captain.inbox) == 2 and old.member.inbox)
    assert [text.split("\n")[1:3] for text in captain.inbox] == [
        ["你好", "[cross-session message end]"],
        ["Blocks", "[domain message end]"],
    ]
    assert "Task t4 is yours" in old.member.inbox[0]


async def test_each_bad_record_is_reported_and_the_rest_comes_in(cli, old):
    old.files["dsh-domain-bridge/state/inbox/q.jsonl"].insert(1, '{"id": "torn')
    entries = old.files["plasmids/registry.json"]["entries"]
    entries += [entries[0] | {"id": "P-008", "when": SECRET}, entries[0] | {"id": "nine"}]
    old.files["storages/forge_mail.json"] = {}
    old.files["profiles/web/package.json"] = {"dependencies": {"@x/dsh-forge": "1"}}
    old.write()

    done = cli.run("import")

    assert (done.returncode, "messages: 3" in done.stdout, "lessons: 1" in done.stdout) == (
        1,
        True,
        True,
    )
    assert ["line 2" in line or "record" in line for line in done.stderr.splitlines()] == [True] * 3
    assert "id: must be like P-001 or G-001" in done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert ("later version" in done.stdout, "names collide" in done.stdout) == (True, True)


async def test_settings_are_carried_over_and_no_expression_is_evaluated(world, cli, old):
    old.files["cordis.patch.yml"] = [
        "- id: domain-bridge\n  config:\n    indexFile: !!js process.exit()\n"
        "    domainSessionModel: {provider: p, model: m, reasoningEffort: off}"
    ]
    old.write()
    (world.home / "config.toml").write_text("# Mine\n[mail]\nloop_round_trips = 3")

    cli.ok("import")

    assert tomllib.loads((world.home / "config.toml").read_text()) == {
        "mail": {"loop_round_trips": 3},
        "domains": {
            "index_file": "/labels.json",
            "session_model": {"provider": "p", "model": "m", "reasoning_effort": "off"},
        },
    }


async def test_a_path_or_a_name_that_cannot_be_used_is_one_bad_record(cli, old):
    old.files["dsh-domain-bridge/config.json"] = {"stateDir": "x" * 300}
    old.files["cordis.patch.yml"] = [
        '[{insert: 1}, {id: domain-bridge, config: {domainsFile: "a\\0"}}]'
    ]
    (team,) = old.files["storages/agent_teams.json"]["tables"]["team"].values()
    team["tasks"] = [team["tasks"][0] | {"assignee": "名" * 4000}]
    old.write()

    done = cli.run("import")

    assert (len(done.stderr.splitlines()), "messages: 3" in done.stdout) == (3, True)


async def test_a_pause_of_a_subfolder_covers_its_sessions_or_is_named(world, cli, old, shop):
    server, root = await world.session(project="shop/server"), await world.session()
    pause = {"scope": "project", "key": "server", "paused": True}
    old.files["dsh-domain-bridge/state/domains/c.json"] = pause
    old.write()

    report = cli.ok("import")

    rows = (await root.call("list_domain_sessions"))["sessions"]
    assert [row["sessionId"] for row in rows if row["paused"]] == [server.id]
    assert "no session is known in blog" in report and "known in server" not in report
