"""Finding the person's keys and logins, wherever their settings have put them."""

import pytest

from dsh_switchboard.core import credentials
from dsh_switchboard.services.workspaces import repository
from dsh_switchboard.services.workspaces.git_config import GitConfig


def test_keys_and_logins_are_followed_out_of_their_usual_folders(project, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("GNUPGHOME", str(home))  # Hiding all of the home would break everything.
    names = ("dotfiles/hosts.yml", "keys/linked", "keys/a key", "keys/of git", "keys/store")
    for name in (*names, "notes"):
        project.write(home / name, "")
    project.write(home / ".ssh/config", 'Host *\r\n  identityfile = "~/keys/a key"\r\n')
    (home / ".ssh/id").symlink_to("../keys/linked")
    (home / ".config/gh").mkdir(parents=True)
    (home / ".config/gh/hosts.yml").symlink_to(home / "dotfiles/hosts.yml")
    project.write(tmp_path / "gitconfig", "[github]\ntoken = 1\n")
    project.git("config", "core.sshCommand", "ssh -i '~/keys/of git'")
    project.git("config", "credential.helper", "store --file=~/keys/store")

    from_git = repository.credential_files(GitConfig.read(project.path), project.path)
    hidden = {*map(str, credentials.paths()), *from_git}

    assert hidden >= {str(tmp_path / "gitconfig"), *(str(home / name) for name in names)}
    assert hidden.isdisjoint(map(str, (home, home / "notes", project.path / ".git/config")))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".claude/settings.json", '{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}'),
        (".codex/config.toml", 'model_provider = "amazon-bedrock"'),
    ],
)
def test_a_clouds_login_is_hidden_if_a_client_uses_a_cloud(
    project, tmp_path, monkeypatch, file, text
):
    key = tmp_path / "key.json"
    environment = {"HOME": str(tmp_path), "GOOGLE_APPLICATION_CREDENTIALS": str(key)}
    monkeypatch.setattr("os.environ", environment)
    logins = {tmp_path / ".aws", key}
    assert logins.isdisjoint(credentials.paths())

    project.write(tmp_path / file, text)

    assert logins <= set(credentials.paths())
