"""The git tools, in dsh's real sandbox."""

import os
import shutil

import pytest

from dsh_switchboard import app
from tests.dsh.test_isolation import shop_in
from tests.support.repositories import Repository

pytestmark = pytest.mark.xdist_group("git")

WITH_GIT = {"DSH_SWITCHBOARD_TOOLS__DISABLED": "[]"}


@pytest.fixture(scope="module")
def host(model, scratch_root, quick_dsh, bubblewrap):
    # dsh's own list of changed files runs git outside the sandbox, which would hide what ours does.
    patch = [{"id": "workspace-changes", "disabled": True}]
    with quick_dsh(model, scratch_root / "git" / "home", env=WITH_GIT, patch=patch) as started:
        yield started


def test_history_and_changes_with_awkward_files(host, tmp_path):
    me = host.session(tmp_path / "仓库 one")
    assert me.call("git_status")["reason"] == "not-a-repository"
    repository = Repository(me.cwd)
    assert me.call("git_log") == {"ok": True, "text": "", "truncated": False}
    first = repository.commit("第一个", {"说明 文件.md": "旧\n", "logo.bin": b"\x00\xff"})
    repository.git("update-ref", "refs/remotes/origin/main", first)
    repository.commit("Second", {"说明 文件.md": "新\n", "logo.bin": b"\x00\xfe"})
    repository.write("说明 文件.md", "行\n" * 500_000)

    assert "说明 文件.md" in me.call("git_status")["text"]
    assert "Second" not in me.call("git_log", ref="origin/main", graph=True)["text"]
    shown = me.call("git_show", ref="HEAD")["text"]
    assert ("+新" in shown, "Binary files" in shown) == (True, True)
    assert "-旧" in me.call("git_diff", ref=first, refB="HEAD")["text"]
    assert (me.call("git_diff")["truncated"], me.call("git_diff", staged=True)["text"]) == (
        True,
        "",
    )
    assert me.call("git_log", ref="--output=made")["reason"] == "invalid-argument"
    (tmp_path / "outside").write_text("private")
    assert me.call("git_diff", ref="../outside", refB="logo.bin")["reason"] == "bad-ref"


def test_no_program_from_the_repositorys_config_runs_outside_the_sandbox(host, scratch):
    me = host.session()
    repository, marker = Repository(me.cwd), scratch / "ran"
    repository.commit("First", {"a.txt": "1", ".gitattributes": "* filter=x diff=x"})
    program = repository.marker_program(marker)
    for key in (
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "diff.x.textconv",
        "filter.x.clean",
    ):
        repository.git("config", key, program)
    repository.write("a.txt", "2")

    receipts = [me.call("git_status"), me.call("git_diff"), me.call("git_show", ref="HEAD")]

    assert ([receipt["ok"] for receipt in receipts], marker.exists()) == ([True] * 3, False)


def test_without_a_sandbox_they_say_what_to_install(new_dsh, scratch):
    (scratch / "git").symlink_to(shutil.which("git"))
    me = new_dsh(env=WITH_GIT | {"PATH": os.fspath(scratch)}).session()

    assert "install bubblewrap" in me.call("git_status")["error"]


def test_dsh_offers_all_its_tools_and_git_only_on_request(dsh, host, model):
    def offered(session):
        session.prompt("Hello")
        return ours & set(model.requests(session.id)[0].tools)

    ours = {tool.name for feature in app.FEATURES for tool in feature.tools}

    assert offered(host.session()) == ours
    assert ours - offered(dsh.session()) == {"git_status", "git_log", "git_diff", "git_show"}


def test_claims_and_git_follow_the_working_directory_tool(host, scratch):
    shop = shop_in(scratch)
    session, sender = host.session(shop.path), host.session(shop.path)
    shop.git("worktree", "add", "-b", "refunds", "inner")
    (shop.path / "inner" / "new").touch()

    session.call("working_directory", cd="inner")

    assert session.call("verify_claim", type="file", target="new")["verified"]
    assert "## refunds" in session.call("git_status")["text"]
    shop.git("worktree", "remove", "--force", "inner")
    assert "has gone" in sender.call("session_send", targetSessionId=session.id, text="Hi")["note"]
