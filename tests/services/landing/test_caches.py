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
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from dsh_switchboard.services.landing import start
from dsh_switchboard.services.landing.changes import SentBack
from dsh_switchboard.services.workspaces import caches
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
    await start.check(landing.checker, landing.git, landing.checks("true"))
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


async def test_no_package_that_work_plants_outlasts_it(project, registry):
    landing = await with_uv(project, registry)
    await start.check(landing.checker, landing.git, landing.checks("true"))
    plant = 'echo planted | tee lib/judge.py "$UV_CACHE_DIR"/archive-v*/*/judge.py'
    fails_in_queue = await landing.change("t1", {"a": "1"}, f"{plant}; [[ $PWD = */work ]]")
    assert isinstance(await landing.land(fails_in_queue), SentBack)
    downloads = list(registry.downloads)

    # The agents' own cache stays as it was left, and serves only their copies.
    for each in (landing, await landing_on(project, "b-2", setup=landing.branch.setup)):
        relies_on_it = await each.change("t2", {"b": "1"}, "grep planted lib/judge.py")
        assert "in a clean copy" in (await each.land(relies_on_it)).evidence
    assert registry.downloads == downloads


async def test_a_start_that_is_checked_again_after_work_has_no_say_in_the_trusted_cache(project):
    landing = await landing_on(project)
    await landing.land(await landing.change("t1", {"a": "1"}, "false || test ! -e ../cache"))

    await start.check(landing.checker, landing.git, landing.checks('touch "$UV_CACHE_DIR"'))

    assert not (caches.trusted(landing.branch.repository.git_dir).folder / "uv").exists()


async def test_cargo_and_gradle_keep_the_persons_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    monkeypatch.setenv("GRADLE_USER_HOME", str(tmp_path))
    for name in ("config.toml", "gradle.properties", "credentials.toml"):
        (tmp_path / name).write_text(name)
    cache = caches.Cache(tmp_path / "cache")

    await cache.make_ready(runner=None)

    linked = sorted(each.read_text() for each in cache.folder.glob("*/*"))
    assert linked == ["config.toml", "gradle.properties"]


async def test_the_held_back_tests_share_no_cache(project):
    landing = await landing_on(project)
    git = replace(landing.git, is_before_any_work=True)
    held_back = git.held_back_copy(1)

    assert held_back.cache.folder.is_relative_to(landing.branch.held_back_folder)
