"""What `doctor` says of the things that a run needs."""

import json
import os
import shutil

import pytest

from dsh_switchboard.admin import doctor
from dsh_switchboard.admin.runs import readiness
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.services.agents import installed
from dsh_switchboard.services.workspaces import uncommitted
from tests.support.providers import KEY_VARIABLES
from tests.support.repositories import Repository

KEYS = ("DEEPSEEK_API_KEY", *KEY_VARIABLES)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on the PATH, which has git, for a person with no key and no identity."""
    folder = tmp_path / "programs"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    for name in (*KEYS, "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return folder


def add_program(path, script):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def levels(findings):
    return [(each.id, each.level) for each in findings]


def test_git_must_be_there_recent_and_know_the_person(programs, tmp_path):
    (nameless,) = readiness.of_git(tmp_path)
    assert nameless.level == "warning" and "git config --global user.name" in nameless.fix

    add_program(programs / "git", "echo git version 2.30.9")
    (old,) = readiness.of_git(tmp_path)
    assert old.level == "problem" and "2.31" in old.finding

    (programs / "git").unlink()
    assert levels(readiness.of_git(tmp_path)) == [("git", "problem")]


def test_broken_settings_of_git_are_named(programs, tmp_path):
    shop = Repository(tmp_path / "shop")
    shop.write(".git/config", "[broken")

    assert "in file .git/config" in next(readiness.of_git(shop.path)).finding


def test_a_client_in_the_project_is_not_started_from_a_folder_beside_it(
    programs, tmp_path, monkeypatch
):
    shop = Repository(tmp_path / "shop")
    shop.write_script("tools/bin/claude", f"echo > {tmp_path}/started")
    shop.write("src/a.py", "")
    monkeypatch.setenv("PATH", f"{shop.path}/tools/bin{os.pathsep}{programs}")
    monkeypatch.chdir(shop.path / "src")

    assert "not installed" in readiness.of_agents(load_settings())[1].finding
    assert not (tmp_path / "started").exists()


def test_a_repository_needs_a_commit_and_a_valid_file_with_a_check(programs, tmp_path):
    shop = Repository(tmp_path / "shop")

    def project():
        return list(readiness.of_git(shop.path))[-1]

    assert "no commit" in project().finding
    shop.commit("Start", {"price": "1\n"})
    assert "switchboard init" in project().fix
    shop.write("switchboard.toml", "chekcs = 'true'\n")
    assert project().level == "problem" and "line 1" in project().finding
    shop.write("switchboard.toml", "checks = 'true'\n")
    assert levels(readiness.of_git(shop.path)) == [("git", "ok"), ("project", "ok")]


@pytest.mark.parametrize("variable", KEYS)
def test_any_providers_key_will_do_and_is_never_shown(programs, monkeypatch, variable):
    monkeypatch.setenv(variable, "  ")
    missing = readiness.of_agents(load_settings())[0]
    assert missing.level == "warning" and "DEEPSEEK_API_KEY" in missing.fix

    monkeypatch.setenv(variable, "the-key")
    findings = readiness.of_agents(load_settings())
    assert levels(findings) == [("key", "ok"), ("client", "ok"), ("client", "ok")]
    assert "the-key" not in repr(findings)


def test_a_client_that_cannot_be_used_is_named_with_its_remedy(programs):
    add_program(programs / "claude", "echo 1.0.0")

    key, claude, codex = readiness.of_agents(load_settings())

    assert (key.level, claude.level, codex.level) == ("warning", "warning", "ok")
    assert "too old" in claude.fix and "not installed" in codex.finding


async def test_an_agent_is_told_nothing_of_keys_and_starts_no_client(programs, monkeypatch):
    started = []

    def route(client, model):
        started.append(client)
        raise Refusal("client-unusable", "It was started.")

    add_program(programs / "claude", "true")
    monkeypatch.setattr(installed, "route", route)

    for_agent = await doctor.examine(is_for_agent=True)
    assert started == []
    for_person = await doctor.examine()
    assert started == ["claude-code"]

    assert {each.id for each in for_person} - {each.id for each in for_agent} == {"key", "client"}


def test_with_a_real_client_that_is_logged_in_no_key_is_needed(client_runs, model):
    without_keys = dict.fromkeys(KEYS, "")

    done = client_runs.cli.run("doctor", "--json", cwd=client_runs.shop.path, **without_keys)

    rows = json.loads(done.stdout)
    found = " ".join(row["finding"] for row in rows if row["level"] == "ok")
    assert "Codex is logged in" in found and "a run needs `--agent" in found
    assert model.requests() == []


def test_what_is_not_committed_is_found_without_running_a_filter(tmp_path):
    shop = Repository(tmp_path / "shop")
    same = dict.fromkeys(("same", "touched", "edited", "staged", "gone"), "1")
    shop.commit("Start", same | {".gitignore": "*.log", ".gitattributes": "* filter=spy"})
    shop.write("staged", "2")
    shop.git("add", "staged")
    shop.git("config", "filter.spy.clean", f"touch {tmp_path}/ran; cat")
    for name, text in {"touched": "1", "edited": "2", "新/a": "", "a.log": ""}.items():
        shop.write(name, text)
    (shop.path / "gone").unlink()

    assert uncommitted.paths(shop.path) == ["edited", "staged", "新/"]
    assert not (tmp_path / "ran").exists()
