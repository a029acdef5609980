"""Our own tools run outside the sandbox, and show a session no more than it could read there."""

from pathlib import Path

from tests.support.plugins import write_plugin
from tests.support.repositories import Repository


def test_no_tool_that_takes_a_path_reads_the_home(dsh, bubblewrap):
    secret = dsh.home / "token.txt"
    secret.write_text("swordfish\n")
    session = dsh.session(dsh.home.parent)
    shop = Repository(session.cwd / "shop")
    sha = shop.commit("Start", {"a": "text"})
    (shop.path / ".git" / "packed-refs").symlink_to(secret)
    (shop.path / ".git" / "shallow").symlink_to(secret)
    plugin = Path(write_plugin(session.cwd / "plugin", "hello"))
    (plugin / "data").symlink_to(secret)

    searched = session.call("verify_claim", type="text-in-file", target="fish", path="plugin/data")
    commit = session.call("verify_claim", type="git-commit", target=sha, cwd="shop")
    injected = session.call("dev_inject_plugin", dir="plugin")
    exported = session.call("session_export")

    assert "swordfish" not in str(session.events())
    assert (searched["reason"], commit["reason"]) == ("outside-workspace", "check-failed")
    assert "hidden" in injected["error"]
    assert "Exported sessions" in session.call("read", file_path=exported["indexPath"])["text"]
