"""Reading switchboard.toml."""

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services import project_file
from dsh_switchboard.services.project_file import ProjectFile, Role


def read(folder, text):
    (folder / "switchboard.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return project_file.read(folder)


def test_with_no_file_nothing_is_set(tmp_path):
    assert project_file.read(tmp_path) == ProjectFile(setup=None, checks=[], agents=None, roles={})


def test_a_file_is_read_as_people_write_it(tmp_path):
    text = """\ufeffsetup = " uv sync "
        checks = "pytest -q"
        agents = "3"
        [roles.Developer]
        agent = "DSH"
        model = "deepseek/DeepSeek-Pro"
        [roles."前端"]
        prompt = "用中文。"
        agent = ["Claude Code", " CODEX ", "claude_code"]
    """
    project = read(tmp_path, text.replace("\n", "\r\n"))
    assert (project.setup, project.checks, project.agents) == ("uv sync", ["pytest -q"], 3)
    assert project.roles == {
        "developer": Role(agent=["dsh"], model="deepseek/DeepSeek-Pro"),
        "前端": Role(prompt="用中文。", agent=["claude-code", "codex"]),
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('check = "make"', "check: unknown key. The keys are setup, checks"),
        ("usd = 10", "cannot set a cap"),
        ("maxTokens = 10", "cannot set a cap"),
        ("[budget]", "cannot set a cap"),
        ('roles.a.sandbox = "danger-full-access"', "cannot change a sandbox"),
        ('roles.a.checks = "make"', "Move it above"),
        ('roles.a.agent = "cursor"', "'cursor' is not an agent. Give dsh, claude-code or codex"),
        ('roles.a.agent = "claude-code, codex"', "or a list such as"),
        ("roles.a.agent = 4", "The number of agents is `agents`"),
        ('roles.a.agents = ["codex"]', "a role's key is `agent`"),
        ('agent = "codex"', "below a line [roles.developer]"),
        ('agents = "codex"', "below a line [roles.developer]"),
        ('roles.a = {model = "deepseek/deepseek-flash", agent = "codex"}', "not a model of Codex"),
        ('roles.a = "Be brief"', "as a table"),
        ("[roles.Captain]", "leader"),
        ('[roles."front end"]', "no spaces"),
        (f"[roles.{'a' * 41}]", "up to 40"),
        ("roles = {web = {}, WEB = {}}", "same name"),
        ("agents = 0", "agents"),
        ("agents = 17", "16"),
        ("agents = true", "give a number"),
        ('checks = ["make", " "]', "blank"),
        (f"checks = {['make'] * 21}", "at most 20"),
        (f"setup = '{'x' * 4097}'", "4,096 bytes"),
        ('setup = "make', "cannot be read"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_setting_is_refused_with_its_line(tmp_path, text, said):
    with pytest.raises(Refusal) as raised:
        read(tmp_path, f"# Settings\n\n{text}\n")
    assert raised.value.reason == "bad-config"
    assert all(each in raised.value.message for each in ("switchboard.toml", "line 3", said))


def test_a_file_that_is_too_large_or_no_file_is_refused(tmp_path):
    with pytest.raises(Refusal, match="64 KiB"):
        read(tmp_path, "#" * (project_file.SIZE_LIMIT + 1))
    (tmp_path / "inner/switchboard.toml").mkdir(parents=True)
    with pytest.raises(Refusal, match="not a file"):
        project_file.read(tmp_path / "inner")


@pytest.mark.parametrize("quotes", ['"""', "'''"])
def test_a_line_is_found_after_a_long_prompt_whatever_is_in_it(tmp_path, quotes):
    prompt = quotes + '] # "\n' * 5000 + quotes
    with pytest.raises(Refusal, match=r"line 5006: roles\.a\.models"):
        read(tmp_path, f"checks = [ # it's [\n'[',\n]\n[roles.a]\nprompt = {prompt}\nmodels = 1")
