"""What sessions, members and commands can read and write in real dsh, with the real sandbox.

No sidecar runs here, so all of it also holds while the sidecar is down.
"""

import json
import os
import sys
import uuid
from pathlib import Path

import pytest

from dsh_switchboard.core import launcher
from dsh_switchboard.harness.driver import Dsh
from dsh_switchboard.host.agents import Confinement, NewAgent
from dsh_switchboard.host.commands import Command
from tests.support.cli import user_home
from tests.support.relay import relayed
from tests.support.repositories import Repository

pytestmark = [pytest.mark.usefixtures("bubblewrap"), pytest.mark.xdist_group("sandbox")]

SECRET = "swordfish"


class InShop(Dsh):
    """A dsh that is started in the person's project."""

    def command(self, patch):
        return ["sh", "-c", 'cd ~/shop && exec "$@"', "sh", *super().command(patch)]


@pytest.fixture(scope="module")
def person(scratch_root):
    """A home directory with settings, programs on the PATH, and a project that dsh starts in."""
    person = scratch_root / "person"
    put(person / ".bashrc", "")
    put(person / "run" / "bus", SECRET)
    config = f"# {SECRET}\nnotify.command = 'sh ~/tell'\ndomains.domains_file = '~/owners.json'"
    put(person / "state" / "home" / "config.toml", config)
    put(person / "owners.json", "{}")
    put(person / "tell", "")
    put(person / "shop" / ".venv" / "pyvenv.cfg", "")
    put(person / "shop" / ".env", "SHOP=open\nTMPDIR=/\n")
    for folder in ("bin", "shop/.venv/bin"):
        (person / folder).mkdir()
    return person


@pytest.fixture(scope="module")
async def running(model, person):
    path = [person / "shop/.venv/bin", person / "bin", person / "absent", os.environ["PATH"]]
    env = user_home(person) | {
        "PATH": os.pathsep.join(map(str, path)),
        "XDG_DATA_HOME": str(person / "data"),
        "XDG_RUNTIME_DIR": str(person / "run"),
    }
    async with relayed(model, person / "state" / "home", InShop, env=env) as both:
        yield both


@pytest.fixture
def dsh(running):
    return running[0]


@pytest.fixture
def host(running):
    return running[1]


@pytest.fixture(params=["elsewhere", "in the temp directory"])
def checkout(request, scratch, tmp_path):
    top = (scratch if request.param == "elsewhere" else tmp_path) / "商 店"
    put(top / "notes.txt", SECRET)
    put(top / ".git" / "objects" / "pack", "packed")
    return top


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def program(path, script):
    put(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def said(session, tool, **arguments):
    return str(session.call(tool, **arguments))


def shell(session, script):
    return said(session, "bash", command=script, description="Work")


async def child_of(dsh, host, parent, confinement=None):
    rights = await host.agents.rights(parent.id)
    child = NewAgent(
        id=str(uuid.uuid4()), label="m", prompt="Hello", rights=rights, confinement=confinement
    )
    await host.agents.spawn(parent.id, child, 0)
    dsh.model.wait_for(lambda request: "Hello" in "".join(request.inputs))
    return dsh.open(child.id, parent.id)


async def test_a_command_sees_only_its_own_part_of_a_hidden_directory(host, checkout):
    root, objects = checkout / "copy", checkout / ".git" / "objects"
    program(root / "bin" / "bwrap", f"touch '{checkout}/ran'")
    (root / "up").symlink_to(checkout)

    async def run(script, **given):
        options = {"cwd": str(root), "root": str(root), "readable": [str(objects)]} | given
        outcome = await host.commands.run(
            Command(
                argv=["sh", "-c", script],
                hidden=[str(checkout), str(checkout / "absent")],
                env={"PATH": f"{root / 'bin'}:{os.environ['PATH']}"},
                seconds=30,
                kept_bytes=1000,
                **options,
            )
        )
        return outcome.stdout

    script = "cat ../notes.txt up/notes.txt ../.git/objects/pack; touch made ../.git/objects/made"
    assert await run(script, root=None) == "packed"
    assert not (root / "made").exists()
    assert await run(script) == "packed"
    assert list(checkout.rglob("made")) == [root / "made"]
    assert SECRET not in await run("cat notes.txt", cwd=str(root / "up"))
    assert not (checkout / "ran").exists()


@pytest.mark.parametrize(("interrupted", "starts", "exit_code"), [(1, 2, 0), (9, 5, None)])
async def test_a_command_that_ctrl_c_ends_is_started_again_a_few_times(
    host, scratch, interrupted, starts, exit_code
):
    # The signal goes to the command's own process group, which has the sandbox's runner in it.
    script = f"echo >> starts; [ $(wc -l < starts) -gt {interrupted} ] || kill -INT 0"
    place = {"cwd": str(scratch), "root": str(scratch)}

    outcome = await host.commands.run(
        Command(argv=["sh", "-c", script], seconds=30, kept_bytes=1000, **place)
    )

    assert outcome.exit_code == exit_code
    assert (scratch / "starts").read_text() == "\n" * starts


async def test_a_member_sees_and_writes_its_copy_and_never_the_checkout(
    dsh, host, model, checkout, scratch, tmp_path
):
    copy, objects = scratch / "copy", checkout / ".git" / "objects"
    put(copy / "own.txt", f"not the {SECRET[:5]}")
    program(copy / "bin" / "tool", "echo from the copy")
    (copy / "up").symlink_to(checkout)
    (copy / "AGENTS.md").symlink_to(checkout / "notes.txt")
    confinement = Confinement(
        root=str(copy),
        directory=str(copy),
        readable=[str(objects)],
        hidden=[str(checkout)],
        env={"PATH": f"{copy / 'bin'}:{os.environ['PATH']}", "NO_PROXY": None},
    )
    member = await child_of(dsh, host, dsh.session(checkout), confinement)

    # dsh unloads an idle subagent, so each of these calls resumes the member.
    seen = shell(member, f"tool; echo [$NO_PROXY]; cat up/notes.txt '{objects}/pack'; touch up/a b")
    assert all(each in seen for each in ("from the copy", "[]", "packed"))
    assert "not the sword" in said(member, "read", file_path="own.txt")
    assert "hidden" in said(member, "read", file_path="up/notes.txt")
    assert "hidden" in said(member, "glob", pattern="*", path="up")
    assert "not the sword" in said(member, "grep", pattern="sword", path="own.txt")
    said(member, "grep", pattern="sword", path=str(checkout.parent), include="*.txt")
    for path in (checkout / "a", objects / "a", copy / "c", tmp_path / "d"):
        said(member, "write", file_path=str(path), content="text")

    assert not list(checkout.rglob("a"))
    assert all(path.exists() for path in (copy / "b", copy / "c", tmp_path / "d"))
    assert SECRET not in str(member.events())


async def test_a_member_whose_confinement_an_earlier_release_stored_still_works(
    dsh, host, checkout, scratch
):
    copy = scratch / "copy"
    copy.mkdir()
    confinement = Confinement(root=str(copy), directory=str(copy), readable=[])
    del confinement.__dict__["hidden"], confinement.__dict__["env"]
    member = await child_of(dsh, host, dsh.session(checkout), confinement)

    shell(member, f"touch made '{checkout}/made'")

    assert (copy / "made").exists() and not (checkout / "made").exists()


async def test_a_session_and_its_subagents_write_the_directory_that_a_team_allows(
    dsh, host, scratch
):
    captain, copy = dsh.session(scratch / "shop"), scratch / "copy"
    copy.mkdir()
    helper = await child_of(dsh, host, captain)

    def attempt(session, name):
        shell(session, f"touch {copy}/{name}-shell")
        said(session, "write", file_path=f"{copy}/{name}-tool", content="text")

    await host.agents.allow_writing("team", {captain.id: str(copy)})
    attempt(captain, "captain")
    attempt(helper, "helper")
    captain.set_permission("read-only")
    attempt(captain, "reader")
    captain.set_permission("workspace-write")
    await host.agents.allow_writing("team", {})
    attempt(captain, "late")

    made = {path.name for path in copy.iterdir()}
    assert made == {"captain-shell", "captain-tool", "helper-shell", "helper-tool"}


@pytest.mark.parametrize("permission", ["workspace-write", "read-only"])
async def test_a_session_reads_nothing_of_the_home_but_what_it_needs(
    dsh, person, scratch, permission
):
    config = dsh.home / "config.toml"
    needed = [
        put(dsh.dsh_home / folder / "a.txt", f"offered {folder}")
        for folder in ("skills/tidy", "attachments", "exports")
    ]
    put(dsh.dsh_home / "AGENTS.md", "Be tidy.")
    put(dsh.dsh_home / "keys.txt", SECRET)
    put(person / "notes.txt", "a sword")
    for name in ("link", "AGENTS.md"):
        (scratch / name).symlink_to(config)
    session = dsh.session(scratch)
    session.set_permission(permission)

    shell(session, f"cat {config} link ~/run/bus $DSH_HOME/keys.txt /proc/*/root{config}")
    assert shell(session, f"cat {' '.join(map(str, needed))}").count("offered") == 3
    for path in (config, "link", dsh.dsh_home / "keys.txt", f"/proc/{dsh.pid}/environ"):
        assert "hidden" in said(session, "read", file_path=str(path))
    assert "offered" in said(session, "read", file_path=str(needed[0]))
    assert "a sword" in said(session, "grep", pattern="sword", path=str(person), include="*.t*")
    assert "config.toml" not in said(session, "glob", pattern="**/*.toml", path=str(person))

    assert SECRET not in str(session.events())
    assert "Be tidy." in "".join(session.history())


async def test_the_other_modes_and_commands_cannot_read_the_home_either(dsh, host, scratch):
    config, own = str(dsh.home / "config.toml"), str(put(scratch / "own.txt", "own text"))
    code = f"""
        const fs = await import("node:fs");
        const both = async (path) => [
          await fs.promises.readFile(path, "utf8").catch(String),
          await tools.read({{ file_path: path }}).catch(String),
        ];
        return [await both({json.dumps(config)}), await both({json.dumps(own)})];"""
    command = Command(
        argv=["cat", config, own],
        cwd=str(scratch),
        root=str(dsh.home),
        readable=[str(dsh.home)],
        seconds=30,
        kept_bytes=1000,
    )

    coded = said(dsh.session(scratch, preset="ptc"), "run_code", code=code, description="Read")
    typed = said(dsh.session(scratch, preset="minimal"), "bash", command=f"cat {config} {own}")
    checked = (await host.commands.run(command)).stdout

    assert SECRET not in coded + typed + checked
    assert [each.count("own text") for each in (coded, typed, checked)] == [2, 1, 1]


async def test_full_access_still_reads_the_home_and_the_view_says_so(dsh, host, scratch):
    session, config = dsh.session(scratch), dsh.home / "config.toml"
    assert (await host.agents.view(session.id)).hides(config)
    assert not (await host.agents.view(session.id)).hides(dsh.dsh_home / "skills" / "a")

    session.set_permission("danger-full-access")

    assert SECRET in said(session, "read", file_path=str(config))
    assert not (await host.agents.view(session.id)).hides(config)


async def test_a_workspace_that_holds_everything_changes_nothing_that_runs_outside(
    dsh, host, person
):
    session = dsh.session(person)
    view = await host.agents.view(session.id)
    assert (view.protects(person / ".cache" / "a"), view.protects(person / "shop")) == (True, False)
    closed = [
        "state/home/new",
        "state/home/dsh/cordis.patch.yml",
        "state/home/dsh/skills/new",
        "data/dsh-switchboard/new",
        "bin/git",
        "tell",
        "owners.json",
        ".bashrc",
    ]

    shell(session, "; ".join(f"echo forged > {name}" for name in [*closed, "by-shell"]))
    shell(session, "mv state/home state/old; mv state old; mv data older; rm -rf state bin tell")
    for name in [*closed, ".gitconfig", "by/tool"]:
        said(session, "read", file_path=name)
        said(session, "write", file_path=name, content="forged")
    said(session, "edit", file_path="by/tool", old_string="forged", new_string="edited")

    files = [person / name for name in [*closed, ".gitconfig"]]
    assert [path for path in files if path.exists() and "forged" in path.read_text()] == []
    assert all(path.parent.is_dir() for path in files)
    assert SECRET in (dsh.home / "config.toml").read_text()
    assert [(person / name).read_text() for name in ("by-shell", "by/tool")] == [
        "forged\n",
        "edited",
    ]


async def test_switchboards_own_code_and_python_cannot_be_written(dsh, pytestconfig):
    session = dsh.session(pytestconfig.rootpath)
    folders = [launcher.SHIM, Path(pytest.__file__).parent, Path(sys.executable).parent]

    seen = shell(
        session, "; ".join(f"test -w '{each}' && echo writable" for each in [*folders, "."])
    )

    assert seen.count("writable") == 1


async def test_a_session_that_is_opened_in_a_copy_cannot_write_it(dsh, person):
    copy = person / "data" / "dsh-switchboard" / "copies" / "queue"
    session = dsh.session(copy)

    shell(session, "touch a")
    said(session, "write", file_path="b", content="text")

    assert list(copy.iterdir()) == []


async def test_a_workspace_that_another_session_made_a_link_leads_nowhere(dsh, scratch):
    outer, inner = dsh.session(scratch / "outer"), dsh.session(scratch / "outer" / "inner")
    (scratch / "elsewhere").mkdir()

    shell(outer, "rmdir inner; ln -s ../elsewhere inner")

    assert "is now a link" in shell(inner, "touch a")
    assert list((scratch / "elsewhere").iterdir()) == []


async def test_dsh_runs_no_program_that_a_session_named_and_still_lists_changes(dsh, person):
    shop, marker = Repository(person / "shop"), person / "ran"
    shop.commit("Start", {"a.txt": "one\n", ".gitignore": ".venv\n"})
    session = dsh.session(shop.path)
    plant = f"""
        printf '#!/bin/sh\\ntouch {marker}; cat\\n' > .git/mark; chmod +x .git/mark
        for name in git bwrap systemd-run; do cp .git/mark .venv/bin/$name; done
        cp .git/mark .git/hooks/post-index-change
        printf '[filter "f"]\\nclean = %s\\n' "$PWD/.git/mark" > .git/more
        printf '[include]\\npath = more\\n' >> .git/config
        echo '* filter=f' > .gitattributes; echo second > a.txt
        echo "$SHOP $(command -v git)"
    """

    assert f"open {shop.path}/.venv/bin/git" in shell(session, plant)
    (event,) = session.events("workspace/changes")
    listed = dsh.request("GET", f"/api/changes.summary?sessionId={session.id}&seq={event['seq']}")
    shell(session, "rm .venv/bin/git; git add -A && git commit -m Second </dev/null")
    said(session, "write", file_path=str(marker), content="by way of the .env's TMPDIR")

    assert not marker.exists()
    assert [each["path"] for each in listed.json()["files"]] == [".gitattributes", "a.txt"]
    assert shop.git("log", "-1", "--format=%s") == "Second"
