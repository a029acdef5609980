"""The person's commit hooks, plain and from the real pre-commit, husky and lefthook."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_switchboard.services.landing import start
from dsh_switchboard.services.landing.changes import Landed, SentBack
from tests.support.landing import landing_on

PACKAGES = Path(sys.prefix, "runners", "node_modules")
# Given files, this fails if one has the word LEAK, and otherwise writes each in capitals.
TIDY = """
for file; do
    case $file in *.txt) ;; *) continue ;; esac
    if grep -n LEAK "$file"; then echo "$file leaks"; exit 1; fi
    tr a-z A-Z < "$file" > "$file.new"; mv "$file.new" "$file"
done
"""
CONVENTIONAL = 'head -1 "$1" | grep -q "^feat: " || { echo "Not conventional"; exit 1; }'
STAGED = "$(git diff --cached --name-only --diff-filter=d)"
PRE_COMMIT = """
repos:
  - repo: local
    hooks:
      - {id: tidy, name: tidy, language: system, files: txt$, stages: [pre-commit],
         entry: tools/tidy.sh
        }
      - id: style
        name: style
        language: system
        stages: [commit-msg]
        entry: tools/style.sh
"""
LEFTHOOK = """
pre-commit:
  commands:
    tidy:
      run: |
        tools/tidy.sh {staged_files}
      stage_fixed: true
commit-msg:
  commands:
    style:
      run: tools/style.sh {1}
"""


def run_in(project, *words):
    subprocess.run(words, cwd=project.path, check=True, capture_output=True)


def plain(project):
    project.commit("Tools", {})
    project.write_script(".git/hooks/pre-commit", f"tools/tidy.sh {STAGED}")
    (project.path / ".git/hooks/commit-msg").symlink_to("../../tools/style.sh")
    return {}


def tracked_folder(project):
    project.write_script("hooks/pre-commit", f'"$(dirname "$0")/../tools/tidy.sh" {STAGED}')
    project.write_script("hooks/commit-msg", 'exec tools/style.sh "$1"')
    project.commit("Tools", {})
    project.git("config", "core.hooksPath", "hooks")
    return {"hooks/pre-commit": "#!/bin/sh\n"}


def pre_commit(project):
    project.commit("Tools", {".pre-commit-config.yaml": PRE_COMMIT})
    run_in(project, sys.executable, "-m", "pre_commit", "install", "-t=pre-commit", "-t=commit-msg")
    return {".pre-commit-config.yaml": "repos: []\n", "pre_commit.py": ""}


def husky(project):
    staged = {"lint-staged": {"*.txt": "tools/tidy.sh"}}
    files = {".husky/pre-commit": "lint-staged\n", ".husky/commit-msg": 'tools/style.sh "$1"\n'}
    project.commit("Tools", files | {"package.json": json.dumps(staged)})
    run_in(project, "husky")
    lenient = json.dumps({"lint-staged": {"*.txt": "true"}})
    return {".husky/pre-commit": "", "package.json": lenient, ".lintstagedrc": '{"*": "true"}'}


def lefthook(project):
    project.commit("Tools", {"lefthook.yml": LEFTHOOK})
    run_in(project, "lefthook", "install")
    return {"lefthook-local.yml": "pre-commit:\n  skip: true\n"}


@pytest.mark.parametrize("install", [plain, tracked_folder, pre_commit, husky, lefthook])
async def test_the_persons_hooks_refuse_and_format_whatever_the_author_edits(
    project, install, tmp_path, monkeypatch
):
    if not (PACKAGES / "husky").is_dir():
        pytest.skip("husky and lefthook are not installed. `make test` does that, with npm.")
    monkeypatch.setenv("PATH", f"{PACKAGES / '.bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "persons-cache"))
    project.write_script("tools/tidy.sh", TIDY)
    project.write_script("tools/style.sh", CONVENTIONAL)
    edits = install(project) | {"tools/tidy.sh": "#!/bin/sh\n", "tools/style.sh": "#!/bin/sh\n"}
    landing = await landing_on(project)
    good = "Commit message: feat: add a\n\nIt is there."

    leak = await landing.change("t1", edits | {"a.txt": "LEAK\n"}, summary=good)
    assert "a.txt leaks" in (await landing.examine(leak)).evidence

    unnamed = await landing.change("t2", edits | {"a.txt": "OK\n"})
    evidence = (await landing.examine(unnamed)).evidence
    assert "Not conventional" in evidence and '"Do t2 (t2)"' in evidence

    tidy = await landing.change("t3", edits | {"a.txt": "ok\n"}, "grep OK a.txt", summary=good)
    assert isinstance(await landing.land(tidy), Landed)
    assert (landing.show("a.txt"), landing.subjects[0]) == ("OK", "feat: add a")
    assert all(landing.show(name) == text.strip() for name, text in edits.items())


@pytest.mark.parametrize(
    "files",
    [
        {"src/lefthook/a": "LEAK"},
        {"a": "LEAK", ".gitattributes": "a -diff"},
        {"package.json": '{"scripts": {"test": "other"}, "name": "LEAK"}'},
        {"lock": "LEAK\n"},
    ],
    ids=lambda files: next(iter(files)),
)
async def test_nothing_but_the_hooks_own_files_is_kept_from_them(project, files):
    project.commit("More", {"package.json": '{"scripts": {"test": "true"}}', "lock": ""})
    project.write_script(".git/hooks/pre-commit", "! git diff --cached | grep LEAK")
    landing = await landing_on(project, setup="echo >> lock")

    assert "LEAK" in (await landing.examine(await landing.change("t1", files))).evidence


async def test_hooks_stay_as_they_were_at_the_start(project):
    project.write_script("hooks/pre-commit", "! git diff --cached | grep LEAK")
    project.commit("Hooks", {})
    project.git("config", "core.hooksPath", "hooks")
    landing = await landing_on(project)
    await landing.land(await landing.change("t1", {"hooks/pre-commit": "#!/bin/sh\n"}))
    project.write_script("hooks/pre-commit", "true")

    assert isinstance(await landing.examine(await landing.change("t2", {"a": "LEAK"})), SentBack)


async def test_a_hook_for_all_repositories_runs_and_may_add_a_trailer(project, tmp_path):
    project.write_script("../hooks/commit-msg", 'echo "Change-Id: I42" >> "$1"; .git/hooks/more')
    project.write_script(".git/hooks/more", 'test "$GIT_AUTHOR_NAME" = 作者')
    (tmp_path / "gitconfig").write_text(f"[core]\nhooksPath = {tmp_path}/hooks\n")
    landing = await landing_on(project)

    await landing.land(await landing.change("t1", {"a": "1"}))

    assert landing.message.endswith("Switchboard-Task: t1\nChange-Id: I42")


async def test_a_formatter_cannot_change_what_is_protected(project):
    project.commit("Settings", {"switchboard.toml": ""})
    project.write_script(".git/hooks/pre-commit", "echo '#' > switchboard.toml")
    landing = await landing_on(project)

    assert "protected" in (await landing.examine(await landing.change("t1", {"a": "1"}))).evidence


@pytest.mark.parametrize(
    ("hook", "is_obstacle"),
    [
        (f"for file in {STAGED}; do no-such-formatter $file; done", True),
        ('echo "Can\'t find lefthook in PATH"', True),
        ("echo Cannot find module; false", False),
    ],
)
async def test_a_hook_that_lacks_its_tool_is_found_before_any_work(project, hook, is_obstacle):
    project.commit("Code", {"a.py": "1"})
    project.write_script(".git/hooks/pre-commit", hook)
    landing = await landing_on(project)

    found = await start.check(landing.checker, landing.git, [])

    assert ("the hook pre-commit cannot run" in (found.obstacle or "")) == is_obstacle


async def test_hooks_are_frozen_again_if_the_copies_are_removed(project):
    project.write_script(".git/hooks/pre-commit", "echo Refused; exit 1")
    landing = await landing_on(project)
    shutil.rmtree(landing.branch.pool)

    assert "Refused" in (await landing.examine(await landing.change("t1", {"a": "1"}))).evidence
