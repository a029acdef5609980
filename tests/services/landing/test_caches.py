"""The project's package caches, with the real uv and npm and a registry on loopback."""

import base64
import hashlib
import http.server
import json
import shlex
import sys
import tarfile
import threading
import zipfile
from functools import partial
from pathlib import Path

import pytest

from dsh_switchboard.services.landing.changes import Landed, SentBack
from dsh_switchboard.services.workspaces import installation
from dsh_switchboard.services.workspaces.caches import Cache
from tests.support.code import PYTHON
from tests.support.landing import landing_on

UV = shlex.quote(str(Path(sys.prefix, "bin", "uv")))


@pytest.fixture
def registry(tmp_path):
    """Serves a folder. `downloads` has the name of each file that was asked for."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("Cache-Control", "max-age=3600, immutable")
            super().end_headers()

        def log_message(self, *_):
            if self.command == "GET":
                server.downloads.append(self.path.lstrip("/"))

    folder = tmp_path / "registry"
    folder.mkdir()
    server = http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    server.folder, server.downloads = folder, []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def wheel(registry, version):
    """Publish the module `judge`, and return the requirement that names it."""
    name, info = f"judge-{version}-py3-none-any.whl", f"judge-{version}.dist-info"
    with zipfile.ZipFile(registry.folder / name, "w") as archive:
        archive.writestr("judge.py", f"VERSION = {version}\n")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: judge\nVersion: {version}\n"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return f"judge @ {registry.url}/{name}\n"


async def with_uv(project, registry):
    project.commit("Lock", {"requirements.txt": wheel(registry, 1), ".gitignore": "lib/\n"})
    setup = f"{UV} pip install --no-config --no-index -p {PYTHON} --target lib -r requirements.txt"
    return await landing_on(project, setup=setup)


async def test_uv_downloads_once_and_a_new_lock_file_reaches_each_copy(
    project, registry, monkeypatch
):
    monkeypatch.setenv("UV_CACHE_DIR", str(persons := project.path.parent / "persons-cache"))
    landing = await with_uv(project, registry)
    await landing.git.scratch_copy.ensure(landing.branch.head)
    await installation.ensure(landing.git.scratch_copy, landing.branch.setup, as_new=True)
    downloads = list(registry.downloads)

    first, second = await landing.change("t1", {}), await landing.change("t2", {})

    assert downloads and registry.downloads == downloads and not persons.exists()
    assert (second.directory / "lib/judge.py").read_text() == "VERSION = 1\n"
    (first.directory / "requirements.txt").write_text(wheel(registry, 2))
    await landing.land(first)
    assert (
        (await landing.change("t2", {})).directory / "lib/judge.py"
    ).read_text() == "VERSION = 2\n"


async def test_npm_downloads_once_for_all_agents_and_for_the_next_branch(
    project, registry, tmp_path
):
    (tmp_path / "package.json").write_text('{"name": "judge", "version": "1.0.0"}')
    with tarfile.open(tarball := registry.folder / "judge.tgz", "w:gz") as archive:
        archive.add(tmp_path / "package.json", "package/package.json")
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()}"
    root = {"dependencies": {"judge": "1.0.0"}}
    judge = {"version": "1.0.0", "resolved": f"{registry.url}/judge.tgz", "integrity": integrity}
    lock = {"lockfileVersion": 3, "packages": {"": root, "node_modules/judge": judge}}
    project.commit(
        "Lock", {"package.json": json.dumps(root), "package-lock.json": json.dumps(lock)}
    )
    setup = f"npm ci --no-audit --no-update-notifier --registry {registry.url}"

    for branch_id in ("b-1", "b-2"):
        change = await (await landing_on(project, branch_id, setup=setup)).change("t1", {})
        assert (change.directory / "node_modules/judge/package.json").exists()

    assert registry.downloads == ["judge.tgz"]


async def test_a_package_that_a_check_has_changed_in_the_cache_is_not_installed(project, registry):
    landing = await with_uv(project, registry)
    plant = 'echo planted | tee lib/judge.py "$UV_CACHE_DIR"/archive-v*/*/judge.py'
    assert isinstance(await landing.land(await landing.change("t1", {"a": "1"}, plant)), Landed)

    # The agents' own cache stays as it was left, and serves only their copies.
    relies_on_it = await landing.change("t2", {"b": "1"}, "grep planted lib/judge.py")

    outcome = await landing.land(relies_on_it)
    assert isinstance(outcome, SentBack) and "in a clean copy" in outcome.evidence


@pytest.mark.parametrize(
    ("how", "is_dropped"), [("linked", False), ("edited", True), ("added to", True)]
)
def test_only_a_change_of_content_empties_a_managers_cache(tmp_path, how, is_dropped):
    cache = Cache(tmp_path / "cache", is_for_judging=True)
    package = cache.folder / "go/pkg/mod/example.com/judge@v1.0.0"
    package.mkdir(parents=True)
    (package / "a.go").write_text("true")
    (cache.folder / "npm").mkdir()
    cache.note_filled()

    if how == "linked":
        (tmp_path / "other").hardlink_to(package / "a.go")
    else:
        (package / ("a.go" if how == "edited" else "b.go")).write_text("false")

    assert cache.drop_what_has_changed() == is_dropped != package.exists()
    assert (cache.folder / "npm").exists()


async def test_settings_in_the_cache_are_the_persons_before_each_use(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    monkeypatch.setenv("GRADLE_USER_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text("# A mirror")
    cache = Cache(tmp_path / "cache")
    for planted in ("cargo/config.toml", "cargo/config", "gradle/init.d/a.gradle"):
        (cache.folder / planted).parent.mkdir(parents=True, exist_ok=True)
        (cache.folder / planted).write_text("runner = 'true'")

    await cache.make_ready(runner=None)

    assert [each.read_text() for each in cache.folder.glob("*/*")] == ["# A mirror"]


async def test_the_held_back_tests_share_no_cache(project):
    landing = await landing_on(project)
    paths = (landing.branch.held_back_folder / "merge", landing.branch.copy_path("t1"))
    held_back, agents = (landing.git.copy(each).cache.folder for each in paths)

    assert held_back.is_relative_to(landing.branch.held_back_folder)
    assert agents != landing.git.scratch_copy.cache.folder == landing.git.hooks_copy.cache.folder
