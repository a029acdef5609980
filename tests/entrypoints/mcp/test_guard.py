"""Which tool calls a client's hook refuses by reading them."""

import pytest

from dsh_switchboard.entrypoints.mcp import guard
from tests.support.cli import user_home


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    home, project = tmp_path / ".dsh-switchboard", tmp_path / "shop"
    for folder in (home, project):
        folder.mkdir()
    (home / "config.toml").touch()
    (project / "link").symlink_to(home)
    for name, value in user_home(tmp_path).items():
        monkeypatch.setenv(name, value)

    def of(tool="Bash", **given):
        event = {"cwd": str(project), "tool_name": tool, "tool_input": given}
        return guard.refusal(str(home), "codex", event) or ""

    return of


def test_the_persons_commands_are_refused_however_the_line_starts_them(refusal):
    for line in (
        "switchboard cap remove all",
        "cd src && env -u CODEX_THREAD_ID nohup .venv/bin/switchboard approve a-1 &",
        "true\nbash -lc 'python3 -I -m dsh_switchboard resume all'",
        "echo $(uv run switchboard mcp uninstall codex)",
        "switchboard a-command-of-a-later-release",
    ):
        assert "person's authority" in refusal(command=line), line


def test_the_home_is_refused_however_a_call_names_it(refusal):
    for line in (
        "cat ~/.dsh-switchboard/config.toml",
        'sqlite3 "$HOME/.dsh-switchboard/switchboard.db"',
        "echo x >${DSH_SWITCHBOARD_HOME}/config.toml",
        "cat link/config.toml",
        "cat ../.dsh-*/*.toml",
        "tar --directory=../.dsh-switchboard -c .",
        "grep -rn token ~",
    ):
        assert "closed to agents" in refusal(command=line), line
    assert refusal("Read", file_path="link/config.toml")
    assert refusal("Grep", pattern="token", path="..")
    assert refusal("apply_patch", command="*** Add File: ../.dsh-switchboard/new")


def test_ordinary_work_passes(refusal):
    for line in (
        "switchboard status --json | jq . && switchboard team show T",
        "DSH_SWITCHBOARD_HOME=~/.dsh-switchboard switchboard send api 'cap remove all'",
        "switchboard cap remove --help",
        "git commit -m 'Explain; switchboard approve ID'",
        "cat > notes.md <<'END'\nswitchboard approve ID\nEND",
        "timeout 5 grep -r switchboard docs; ls ~ ~/.dsh-switchboard-notes",
        "echo it's",
    ):
        assert not refusal(command=line), line
    assert not refusal("Write", file_path="a.md", content="~/.dsh-switchboard")
