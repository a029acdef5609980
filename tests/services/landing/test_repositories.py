"""Submodules, LFS, and sparse and partial clones, with nothing to fetch from."""

import hashlib
import shutil
from pathlib import Path
from random import Random
from string import ascii_letters

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.landing import closing, copies
from dsh_switchboard.services.landing.changes import Landed
from tests.support.landing import landing_on
from tests.support.repositories import Checkout, Repository


def use_lfs(repository):
    repository.git("lfs", "install", "--local")
    repository.git("lfs", "track", "*.bin")


def stored(store, content):
    oid = hashlib.sha256(content.encode()).hexdigest()
    return store / oid[:2] / oid[2:4] / oid


@pytest.fixture
def with_submodules(project, tmp_path):
    """The project, with `vendor/库` and another submodule in that, whose origins have gone."""
    inner, library = Repository(tmp_path / "inner"), Repository(tmp_path / "library")
    inner.commit("Start", {"deep": "1\n"})
    library.commit("Start", {"code": "1\n", ".gitignore": "*.o\n"})
    library.add_submodule(inner, "inner")
    project.add_submodule(library, "vendor/库")
    for each in (inner, library):
        shutil.rmtree(each.path)
    return project


async def test_checks_see_the_submodules_and_what_the_setup_builds_there(with_submodules):
    landing = await landing_on(with_submodules, setup="touch vendor/库/built vendor/库/a.o")
    check = "cd vendor/库; cat code inner/deep built a.o; test ! -e left.o; touch left.o"

    for task in ("t1", "t2"):
        assert isinstance(await landing.land(await landing.change(task, {task: ""}, check)), Landed)

    assert with_submodules.git("diff", "--name-only", "main", landing.branch.name) == "t1\nt2"


@pytest.mark.parametrize("how", ["edited", "added", "nested", "committed", "not checked out"])
async def test_a_change_inside_a_submodule_goes_back_and_is_kept(with_submodules, how):
    if how == "not checked out":
        with_submodules.git("submodule", "deinit", "--force", "--all")
    landing = await landing_on(with_submodules)
    name = {"added": "new", "nested": "inner/deep"}.get(how, "code")
    change = await landing.change("t1", {"price": "2\n", f"vendor/库/{name}": "mine\n"})
    if how == "committed":
        identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
        Checkout(change.directory / "vendor/库").git(*identity, "commit", "--all", "--message=Mine")

    assert "in the submodule vendor/库" in (await landing.examine(change)).evidence

    async def nothing_landed():
        return []

    kept = [Path(each) for each in await closing.close(landing.git, nothing_landed)]
    assert [(each / "库" / name).read_text() for each in kept if each.is_absolute()] == ["mine\n"]


async def test_copies_follow_a_submodule_that_is_moved_or_removed(with_submodules):
    project, theirs = with_submodules, Checkout(with_submodules.path / "vendor/库")
    landing = await landing_on(project)
    copy = landing.git.copy((await landing.change("t1", {})).directory)
    theirs.git("config", "user.name", "A")
    theirs.git("config", "user.email", "a@example.com")
    theirs.commit("Second", {"code": "2\n"})

    await copies.move_to(copy, project.commit("Move", {}))
    assert (copy.path / "vendor/库/code").read_text() == "2\n"

    project.git("rm", "vendor/库")
    await copies.move_to(copy, project.commit("Remove", {}))
    assert Checkout(copy.path).git("status", "--porcelain") == ""


async def test_a_submodule_that_lacks_its_commit_is_refused(with_submodules):
    with_submodules.git("update-index", "--cacheinfo", f"160000,{'1' * 40},vendor/库")
    with_submodules.git("commit", "--message=Move")

    with pytest.raises(Refusal, match="git submodule update"):
        await landing_on(with_submodules)


@pytest.mark.parametrize("storage", ["lfs", "../../elsewhere"])
async def test_large_files_reach_the_copies_and_new_ones_come_back(project, storage):
    if storage != "lfs":
        project.git("config", "lfs.storage", storage)
    store = project.path / ".git" / storage / "objects"
    use_lfs(project)
    server = "[lfs]\nurl = http://127.0.0.1:1/\n"
    project.commit("Add", {"old.bin": "old", "unfetched.bin": "far", ".lfsconfig": server})
    landing = await landing_on(project)
    stored(store, "far").unlink()
    check = "grep -x old old.bin; grep -x new new.bin; grep sha256 unfetched.bin"

    assert isinstance(
        await landing.land(await landing.change("t1", {"new.bin": "new"}, check)), Landed
    )

    assert landing.show("new.bin").startswith("version https://git-lfs")
    assert project.git("diff", "--name-only", "main", landing.branch.name) == "new.bin"
    assert stored(store, "new").read_text() == "new"


async def test_a_pointer_without_its_true_content_goes_back(project):
    use_lfs(project)
    project.commit("Add", {"old.bin": "old"})
    landing = await landing_on(project)
    change = await landing.change("t1", {"new.bin": "new"})
    landing.copy_of(change).git("add", "new.bin")
    landing.copy_of(change).git("commit", "--no-verify", "--message=Mine")
    stored(change.directory / ".git/lfs/objects", "new").write_text("bad")
    landing.copy_of(change).write("new.bin", landing.copy_of(change).git("show", ":new.bin") + "\n")

    assert "without their content" in (await landing.examine(change)).evidence
    assert not stored(project.path / ".git/lfs/objects", "new").exists()


async def test_a_task_can_begin_to_use_lfs_if_it_is_asked_to_and_hides_no_secret_there(project):
    landing = await landing_on(project)
    files = {".gitattributes": "*.bin filter=lfs -text\n", "new.bin": "new"}
    unasked = await landing.change("t1", files)
    assert "where no diff shows them" in (await landing.examine(unasked)).evidence
    secret = {"new.bin": f"token = ghp_{''.join(Random(1).choices(ascii_letters, k=36))}\n"}
    leak = await landing.change("t2", files | secret, description="Use Git LFS.")
    assert "seems to add a secret: new.bin" in (await landing.examine(leak)).evidence

    await landing.land(
        await landing.change("t3", files, "grep -x new new.bin", description="用LFS")
    )

    assert stored(project.path / ".git/lfs/objects", "new").read_text() == "new"


@pytest.mark.parametrize("options", ["--sparse", "--filter=blob:none", "--sparse --filter=tree:0"])
async def test_sparse_and_partial_clones_work_with_their_origin_gone(project, tmp_path, options):
    project.commit("More", {"app/a": "1\n", "docs/.gitattributes": "* text\n", "docs/b": "1\n"})
    project.commit("Again", {"price": "5\n"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", *options.split(), f"file://{project.path}", str(tmp_path / "thin"))
    thin, is_sparse = Repository(tmp_path / "thin"), "sparse" in options
    if is_sparse:
        thin.git("sparse-checkout", "set", "--sparse-index", "app")
    shutil.rmtree(project.path)
    thin.write_script(".git/hooks/pre-commit", "echo tidy > app/a")
    landing = await landing_on(thin)
    check = f"cat app/a new/c; test {'!' * is_sparse} -e docs"

    first = await landing.change("t1", {"app/a": "2\n", "new/c": "1\n"}, check)
    second = await landing.change("t2", {"price": "6\n"})
    assert [type(await landing.land(each)) for each in (first, second)] == [Landed, Landed]

    changed = thin.git("diff", "--name-only", "--no-renames", "main", landing.branch.name)
    assert changed.split() == ["app/a", "new/c", "price"]
    if is_sparse:
        outside = await landing.change("t3", {"docs/new": "1\n"})
        assert "sparse checkout leaves out" in (await landing.examine(outside)).evidence
    unfinished = await landing.change("t4", {"half": "done"})
    assert await copies.keep_work(landing.branch, landing.git.copy(unfinished.directory))
