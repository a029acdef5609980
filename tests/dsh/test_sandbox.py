"""What sessions, members and commands can read and write in real dsh, with the real sandbox.

No sidecar runs here, so all of it also holds while the sidecar is down.
"""

import os
import uuid

import pytest

from dsh_switchboard.host.agents import Child, Confinement
from dsh_switchboard.host.commands import Command
from tests.support.relay import relayed

pytestmark = pytest.mark.usefixtures("bubblewrap")

SECRET = "swordfish"


@pytest.fixture(scope="module")
async def running(model, scratch_root):
    async with relayed(model, scratch_root / "person" / ".dsh-switchboard") as both:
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
    child = Child(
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
