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
        (b"[mail]\nloops = 3", r"mail.loops: unknown key \(at line 2"),
        (b'[tools]\ndisabled = [\n  "gti",\n]\n', "tools.disabled.*line 2"),
        (b'[approval.rules]\nmodle = "allow"', "approval.rules.modle.*line 2"),
        (b"# Mine\nmachine = ", "cannot be read.*line 2"),
        ('\nmachine = "笔"'.encode("gbk"), "not UTF-8, at line 2"),
        (
            b'[prices.a]\r\ninput = 1\r\noutput = 1\r\n[prices."B/c.d"]\r\ninput = "$1"',
            "input.*line 5",
        ),
        (b"\n\n[prices.a]\ninput = 1\n", r"output: Field required \(at line 3"),
        (b"[prices.a]\ninput = 1\noutput = false", "give a number.*line 3"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, content, named):
    (tmp_path / "config.toml").write_bytes(content)

    with pytest.raises(Refusal, match=named):
        load_settings(tmp_path)
