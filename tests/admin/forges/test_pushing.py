"""`--push`: which remote gets what, and what is never run or sent."""

import sys

import psutil
import pytest

from dsh_switchboard.admin.forges import clients, programs
from dsh_switchboard.admin.forges.remotes import Remotes, address_in
from dsh_switchboard.core.errors import Refusal
from tests.support.reports import BRANCH, Work
from tests.support.repositories import Checkout, Repository


@pytest.fixture
def shop(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"price": "1\n"})
    return repository


@pytest.fixture
def work(forge, shop):
    forge.host_copy_of(shop)
    return Work(shop)


def refs(bare):
    return bare.git("for-each-ref", "--format=%(refname)").split()


def add_hook(repository, name, script):
    hook = repository.path / name
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


def commit_on_remote(bare, branch, parent):
    identity = ("-c", "user.name=B", "-c", "user.email=b@example.com")
    commit = bare.git(*identity, "commit-tree", "-p", parent, "-m", "Theirs", f"{parent}^{{tree}}")
    bare.git("update-ref", f"refs/heads/{branch}", commit)
    return commit


def test_only_the_one_branch_is_pushed_and_no_program_of_the_repositorys_runs(forge, work, shop):
    marker = shop.path.parent / "ran"
    program = shop.marker_program(marker)
    tip = work.land()
    shop.git("tag", "--annotate", "--message", "Private", "v1", tip)
    shop.git("branch", "private")
    add_hook(shop, ".git/hooks/pre-push", f"touch '{marker}'")
    for key in ("remote.origin.receivepack", "remote.origin.uploadpack", "core.fsmonitor"):
        shop.git("config", key, program)
    shop.git("config", "remote.origin.mirror", "true")
    forge.set_personal("remote.origin.push", "+refs/heads/*:refs/heads/*")
    forge.set_personal("push.followTags", "true")
    forge.set_personal("core.hooksPath", str(shop.path / ".git" / "hooks"))

    work.check()
    assert refs(forge.bare()) == ["refs/heads/main"]
    assert work.publish() is None

    assert refs(forge.bare()) == ["refs/heads/main", f"refs/heads/{BRANCH}"]
    assert forge.bare().git("rev-parse", BRANCH) == tip and not marker.exists()
    assert work.said == [f"Pushed {BRANCH} to origin."] and not forge.requests


def test_ssh_comes_from_the_persons_own_settings_only(forge, work, shop):
    marker = shop.path.parent / "ran"
    shop.git("config", "core.sshCommand", shop.marker_program(marker))
    shop.git("remote", "set-url", "origin", "git@forge.localhost:acme/shop.git")
    forge.set_personal("core.sshCommand", "echo 'Permission denied (mine)' >&2; false")

    with pytest.raises(Refusal, match=r"\(mine\).*own core.sshcommand is not used") as refused:
        work.check()

    assert refused.value.reason == "push-failed" and not marker.exists()


def test_a_remote_inside_the_checkout_is_refused(work, shop):
    shop.git("remote", "set-url", "origin", "./mirror.git")

    with pytest.raises(Refusal, match="an agent can write hooks") as refused:
        work.check()

    assert refused.value.reason == "no-remote"


def test_a_remote_that_is_a_command_is_not_run(forge, work, shop):
    marker = shop.path.parent / "ran"
    forge.set_personal("protocol.allow", "always")
    shop.git("remote", "set-url", "origin", f"ext::{shop.marker_program(marker)}")

    with pytest.raises(Refusal, match="not allowed"):
        work.check()

    assert not marker.exists()


def test_with_nothing_landed_nothing_is_pushed(forge, work):
    work.check()

    assert work.publish() is None and refs(forge.bare()) == ["refs/heads/main"]


def test_other_work_under_the_same_name_is_left_alone(forge, work):
    theirs = commit_on_remote(forge.bare(), BRANCH, "main")
    assert work.check().names_taken == [BRANCH]
    work.land()
    assert f"as {BRANCH}-2, since it has other work" in work.check().in_words()["Push"]

    work.publish()
    tip = work.land()
    work.publish()

    assert forge.bare().git("rev-parse", BRANCH, f"{BRANCH}-2").split() == [theirs, tip]
    assert len(refs(forge.bare())) == 3


def test_commits_that_others_add_to_our_branch_are_never_overwritten(forge, work):
    work.land()
    work.check()
    work.publish()
    theirs = commit_on_remote(forge.bare(), BRANCH, BRANCH)

    with pytest.raises(Refusal, match="never forced"):
        work.check()
    work.check(will_grow=False)
    work.publish()
    assert work.said == [f"origin has all of {BRANCH} already."]
    work.land()
    with pytest.raises(Refusal, match=f"git pull --no-rebase origin {BRANCH}"):
        work.publish()

    assert forge.bare().git("rev-parse", BRANCH) == theirs and len(refs(forge.bare())) == 2


def test_a_rejected_push_gives_the_remotes_reason(forge, work):
    add_hook(forge.bare(), "hooks/pre-receive", "echo 'Commits must be signed' >&2; exit 1")
    work.land()
    work.check()

    with pytest.raises(Refusal, match="did not take the push: remote: Commits must be signed"):
        work.publish()

    assert work.said == []


def test_the_person_is_told_of_their_own_commits_that_would_be_published(work, shop):
    assert work.check().unpublished == 0
    work.base = shop.commit("Private", {})

    assert "also publishes 1 commit of yours" in work.check().in_words()["Push"]


def test_lfs_objects_go_with_the_push_to_a_place_that_no_agent_chooses(forge, work, shop):
    shop.git("lfs", "install", "--local", "--skip-repo")
    work.land({".gitattributes": "*.bin filter=lfs -text\n", "logo.bin": "pixels"})
    work.land({".lfsconfig": "[lfs]\n\turl = http://elsewhere.localhost/\n"})
    hooks = set((shop.path / ".git" / "hooks").iterdir())
    work.check()

    work.publish()

    stored = [each for each in (forge.bare().path / "lfs" / "objects").rglob("*") if each.is_file()]
    assert [each.read_text() for each in stored] == ["pixels"]
    assert set((shop.path / ".git" / "hooks").iterdir()) == hooks


@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none"])
def test_a_shallow_or_partial_clone_can_push(forge, shop, tmp_path, kind):
    shop.commit("Raise the price", {"price": "2\n"})
    bare = forge.host_copy_of(shop)
    bare.git("config", "uploadpack.allowFilter", "true")
    identity = ("--config", "user.name=A", "--config", "user.email=a@example.com")
    shop.git("clone", kind, *identity, bare.path.as_uri(), tmp_path / "clone")
    commit_on_remote(bare, BRANCH, "main~")
    work = Work(Checkout(tmp_path / "clone"))
    tip = work.land({"price": "3\n"})

    assert work.check().unpublished == 0
    work.publish()

    assert bare.git("rev-parse", f"{BRANCH}-2") == tip


def test_a_partial_clone_can_push_after_the_remote_has_moved(forge, shop, tmp_path):
    shop.commit("Raise the price", {"price": "2\n"})
    bare = forge.host_copy_of(shop)
    bare.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", "--filter=blob:none", bare.path.as_uri(), tmp_path / "clone")
    work = Work(Repository(tmp_path / "clone"))
    tip = work.land({"price": "3\n"})
    work.check()
    commit_on_remote(bare, "main", "main")

    work.publish()

    assert bare.git("rev-parse", BRANCH) == tip


def test_commits_that_the_person_has_taken_off_the_base_are_not_published(forge, shop):
    bare = forge.host_copy_of(shop)
    shop.commit("Oops", {"private": "1\n"})
    work = Work(shop)
    work.land()
    work.check()
    shop.git("reset", "--hard", "HEAD~")

    with pytest.raises(Refusal, match="rebase --onto main"):
        work.publish()

    assert refs(bare) == ["refs/heads/main"]


def test_the_remote_is_chosen_as_git_would(forge, shop):
    def chosen(upstream="refs/heads/main"):
        remotes = Remotes(shop.path, upstream)
        return remotes.for_push.name, remotes.for_base.name, remotes.base_branch

    def add(name):
        shop.git("remote", "add", name, f"https://{forge.host}/{name}/shop")

    with pytest.raises(Refusal, match="has no remote"):
        chosen()
    add("one")
    assert chosen() == ("one", "one", "main")
    add("two")
    with pytest.raises(Refusal, match="unclear which remote"):
        chosen()
    add("origin")
    assert chosen(None) == ("origin", "origin", None)
    assert chosen("refs/remotes/two/release/1") == ("two", "two", "release/1")
    shop.git("config", "branch.main.remote", "two")
    shop.git("config", "branch.main.merge", "refs/heads/trunk")
    assert chosen() == ("two", "two", "trunk")
    shop.git("config", "remote.pushDefault", "origin")
    assert chosen() == ("origin", "two", "trunk")
    shop.git("config", "branch.main.pushRemote", "one")
    shop.git("config", "remote.origin.gh-resolved", "base")
    assert chosen() == ("one", "origin", "trunk")
    forge.set_personal("url.git@example.localhost:.pushInsteadOf", f"https://{forge.host}/")
    assert Remotes(shop.path, None).for_push.url == "git@example.localhost:origin/shop"


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("git@github.com:acme/shop.git", ("github.com", "acme/shop")),
        ("https://me:pw@GitLab.com:8443/a/b/.shop/", ("gitlab.com", "a/b/.shop")),
        ("ssh://git@ssh.github.com:443/acme/shop", ("ssh.github.com", "acme/shop")),
        ("/srv/git/shop.git", None),
        ("C:/git/shop.git", None),
        ("https://github.com/acme/../user", None),
        ("git@-option:acme/shop", None),
    ],
)
def test_an_address_is_taken_apart(url, place):
    found = address_in(url)

    assert (found and (found.host, found.path)) == place


def test_a_token_in_the_environment_is_no_login_to_an_unknown_host(forge, work, shop, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "for-another-host")
    monkeypatch.delenv("GH_HOST")
    assert clients.project_of(Remotes(shop.path, None).for_base).client == "gh"
    shop.git("remote", "set-url", "origin", "https://other.localhost/acme/shop")

    with pytest.raises(Refusal, match="neither gh nor glab is logged in"):
        work.check(pr=True)

    assert not forge.requests


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a POSIX shell.")
def test_a_program_that_hangs_is_ended_and_no_password_is_repeated(tmp_path):
    before = psutil.Process().children()

    assert programs.run(["/bin/sleep", "600"], tmp_path, seconds=0.01).code is None

    assert set(psutil.Process().children()) <= set(before)
    said = programs.Ran(1, "", "fatal: https://me:pw@example.com/a failed\nhint: no").complaint
    assert said == "fatal: https://example.com/a failed"
