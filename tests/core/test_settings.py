"""config.toml and the environment."""

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import load_settings


def test_a_file_saved_on_windows_is_read_and_the_environment_wins(tmp_path, monkeypatch):
    text = 'machine = "笔记本"\n[approval]\nwait_seconds = 5\n[approval.rules]\nModel = " Allow"\n'
    (tmp_path / "config.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("DSH_SWITCHBOARD_APPROVAL__WAIT_SECONDS", "9")

    settings = load_settings(tmp_path)

    assert (settings.machine, settings.tools.disabled) == ("笔记本", ["git"])
    assert (settings.approval.wait_seconds, settings.approval.rules) == (9, {"model": "allow"})


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"[mail]\nloops = 3", "mail.loops: unknown key"),
        (b'[tools]\ndisabled = ["gti"]', "tools.disabled"),
        (b'[approval.rules]\nmodle = "allow"', "approval.rules.modle"),
        (b"machine = ", "cannot be read"),
        ('machine = "笔"'.encode("gbk"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, content, named):
    (tmp_path / "config.toml").write_bytes(content)

    with pytest.raises(Refusal, match=named):
        load_settings(tmp_path)
