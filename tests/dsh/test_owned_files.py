"""Owned files in real dsh: its edit tools, its shell, two processes and a restart."""

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_teams import create, heard, is_member
from tests.support.cli import Cli
from tests.support.repositories import Repository
from tests.support.teams import task

REFUSED = "belongs to the domain shop:api"


def shop_in(scratch):
    shop = Repository(scratch / "shop")
    (shop.path / "api").mkdir()
    (shop.path / "web").mkdir()
    shop.commit("Start", {"api/a.py": "old", "api/b.py": "old", "api/c.md": "old"})
    return shop.path


def write(session, path):
    return session.call("write", file_path=str(path), content="new")["text"]


def test_only_the_owner_and_its_subagents_can_edit_by_any_route(new_dsh, model, scratch):
    shop, first = shop_in(scratch), new_dsh()
    second = new_dsh(home=first.home)
    owner, stranger = first.session(shop, title="Backend"), second.session(shop)
    (shop / "link").symlink_to("api")
    (shop / "dangling").symlink_to("api/later.py")
    owner.call("claim_domain", domain="api", paths=["/api/", "!*.md"])
    eventually(lambda: REFUSED in write(stranger, "api/probe.py"))
    (shop / "api/probe.py").unlink(missing_ok=True)

    for path in ("api/x.py", "web/../api/x.py", "link/x.py", "link/deep/x.py", shop / "api/x.py"):
        assert REFUSED in write(stranger, path), path
    write(stranger, "dangling")
    stranger.call("read", file_path="api/a.py")
    edited = stranger.call("edit", file_path="api/a.py", old_string="old", new_string="new")
    assert "Backend" in edited["text"] and "send_to_domain" in edited["text"]
    code = 'return await tools.write({file_path: "api/x.py", content: "new"})'
    scripted = second.session(shop, preset="ptc").call("run_code", code=code, description="Write")
    assert REFUSED in scripted["text"]
    assert sorted(each.name for each in (shop / "api").iterdir()) == ["a.py", "b.py", "c.md"]
    for session, path in ((stranger, "api/new.md"), (stranger, "web/x.py"), (owner, "api/x.py")):
        write(session, path)
        assert (shop / path).read_text() == "new"
    member_writes = ToolCall("write", file_path="api/member.py", content="new")
    model.script(is_member, lambda request: member_writes if request.inputs else None)
    create(owner, "a", [task("a")])
    eventually((shop / "api/member.py").exists)
    owner.call("team_delete")

    first.kill()
    second.restart()
    assert "The owner is offline" in write(stranger, "api/y.py")
    first.start()
    cli = Cli(first.environment())
    cli.ok("domain", "claim", "api", stranger.id, "--force")
    eventually(lambda: REFUSED not in write(stranger, "api/y.py"))
    assert REFUSED in write(owner, "api/z.py")
    cli.ok("domain", "release", "api")
    eventually(lambda: REFUSED not in write(owner, "api/z.py"))


def test_a_strangers_shell_is_not_stopped_but_both_are_told(new_dsh, scratch, bubblewrap):
    shop, dsh = shop_in(scratch), new_dsh()
    owner, stranger = dsh.session(shop), dsh.session(shop)
    owner.call("claim_domain", domain="api", paths=["/api/"])

    owner.call("bash", command="echo 1 > api/c.md", description="Write")
    stranger.call("bash", command="cat api/*; echo 1 > web/x", description="Read")
    write(owner, "api/born.py")
    stranger.call("bash", command="echo 1 >> api/a.py; rm api/b*", description="Write")
    for session in (stranger, owner):
        session.prompt("Hello")

    (told,) = heard(stranger, "Your shell command changed")
    assert f"changed api/a.py, api/b.py, api/born.py. That {REFUSED}" in told
    assert len(heard(owner, "changed: api/a.py, api/b.py, api/born.py.")) == 1
