"""`switchboard init`, and the commands that it proposes."""

import json
import subprocess

import pytest

from dsh_switchboard.admin.init import write_project_file
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services import project_file

UNITTEST = "import unittest\nclass Shop(unittest.TestCase): ...\n"


def package(**scripts):
    return json.dumps({"scripts": scripts})


def proposed(top, files):
    (top / ".git").mkdir()
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text, encoding="utf-8")
    write_project_file(top)
    return project_file.read(top)


PROJECTS = {
    "uv": (
        {"uv.lock": "", "pyproject.toml": '[dependency-groups]\ndev = ["pytest"]\n[tool.ruff]'},
        "uv sync --group dev && uv pip install ruff",
        ["-m pytest -q", "-m ruff check"],
    ),
    "pre-commit's hook": (
        {"requirements.txt": "pytest", ".git/hooks/pre-commit": "exec python -mpre_commit"},
        "-r requirements.txt pytest pre-commit",
        ["-m pytest -q"],
    ),
    "Ruff on part of it": (
        {
            "setup.py": "",
            "ruff.toml": "",
            "app/a.py": "",
            "Makefile": "lint:\n\truff check -q app/",
        },
        "-e . ruff",
        ["-m ruff check app/"],
    ),
    "Poetry": (
        {"pyproject.toml": '[tool.poetry.group.test.dependencies]\npytest = "*"'},
        "poetry install --with test",
        ["-m pytest -q"],
    ),
    "pip": (
        {"pyproject.toml": "[project.optional-dependencies]\ndev = []\n[tool.mypy]\nfiles = 'a'"},
        "-e '.[dev]' mypy",
        ["-m mypy"],
    ),
    "unittest": (
        {"requirements.txt": "", "tests/test_a.py": UNITTEST, "mypy.ini": "[mypy]"},
        "-r requirements.txt mypy",
        ["-m unittest discover -s tests", "-m mypy ."],
    ),
    "tests that unittest would miss": (
        {
            "tests/test_a.py": UNITTEST,
            "tests/test_b.py": "def test_b(): ...",
            "pyproject.toml": "[",
        },
        " pytest",
        ["-m pytest -q"],
    ),
    "npm's placeholder": (
        {"package.json": package(test='echo "Error: no test specified" && exit 1')},
        "npm install --no-package-lock",
        [],
    ),
    "npm": (
        {
            "package.json": "\ufeff" + package(test="jest", lint="eslint --fix"),
            "package-lock.json": "",
        },
        "npm ci",
        ["npm run test"],
    ),
    "pnpm": (
        {"package.json": package(test="vitest", build="tsc", dev="vite"), "pnpm-lock.yaml": ""},
        "pnpm install --frozen-lockfile",
        ["pnpm run build", "pnpm run test"],
    ),
    "Yarn 1": ({"package.json": "{", "yarn.lock": ""}, "yarn install --frozen-lockfile", []),
    "Yarn 4": ({"package.json": "[]", "yarn.lock": "__metadata:"}, "yarn install --immutable", []),
    "Go and Rust": (
        {"go.mod": "", "Cargo.toml": "", "crate/Cargo.toml": ""},
        "go mod download && cargo fetch",
        ["go vet ./...", "go test ./...", "cargo test --workspace"],
    ),
}


@pytest.mark.parametrize(("files", "setup", "checks"), PROJECTS.values(), ids=PROJECTS)
def test_the_usual_commands_are_proposed(tmp_path, files, setup, checks):
    project = proposed(tmp_path, files)
    assert project.setup.endswith(setup)
    assert all(each.endswith(end) for each, end in zip(project.checks, checks, strict=True))


def test_a_project_s_commands_run_in_its_folder_whatever_that_is_called(tmp_path):
    name = '前端 "it\'s" $(exit 1)'
    folders = (name, "examples", "ignored", ".hidden")
    files = {f"{each}/package.json": package(test="jest") for each in folders}
    project = proposed(tmp_path, files | {".gitignore": "/ignored/"})
    (check,) = project.checks
    script = f'npm() {{ basename "$PWD"; }}; {project.setup}; {check}'
    printed = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, encoding="utf-8")
    assert printed.splitlines() == [name, name]


def test_a_repository_of_very_many_projects_still_gets_a_file_that_can_be_read(tmp_path):
    files = {f"app{number}/package.json": package(test="jest") for number in range(30)}
    assert len(proposed(tmp_path, files).checks) == 20


def test_the_examples_work_once_their_comment_signs_are_gone(tmp_path):
    assert proposed(tmp_path, {}) == project_file.ProjectFile()
    path = tmp_path / project_file.NAME
    lines = path.read_text(encoding="utf-8").splitlines()
    path.write_text("\n".join(each[2:] for each in lines if " = " in each or "[roles" in each))
    project = project_file.read(tmp_path)
    assert (project.agents, list(project.roles)) == (4, ["developer", "reviewer"])


def test_nothing_is_written_outside_a_repository_or_through_a_link(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(Refusal, match="not in a git checkout"):
        write_project_file(tmp_path)
    (tmp_path / project_file.NAME).symlink_to("elsewhere")
    with pytest.raises(Refusal, match="already there"):
        proposed(tmp_path, {})
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.sqlite_only("it uses no store")
def test_the_command_writes_at_the_root_and_never_overwrites(cli, tmp_path):
    top = tmp_path / "shop"
    for folder in (".git", "src"):
        (top / folder).mkdir(parents=True)
    (top / "Cargo.toml").touch()
    printed = cli.ok("init", cwd=top / "src")
    assert (top / project_file.NAME).read_text(encoding="utf-8") in printed
    assert printed.endswith("switchboard run PLAN.md --usd 10\n")
    (top / project_file.NAME).write_text("agents = 2")
    assert cli.run("init", cwd=top).returncode == 1
    assert project_file.read(top).agents == 2
