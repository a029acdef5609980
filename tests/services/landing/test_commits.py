"""The messages and the signatures of the commits that land."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.landing import messages
from dsh_switchboard.services.landing.changes import Change
from tests.support.landing import landing_on
from tests.support.repositories import Repository


@pytest.mark.parametrize(
    ("account", "message"),
    [
        ("Done.", "Add coupons (t1)\n\nDone."),
        ("Commit message: feat: 优惠券\r\n\r\nDone.", "feat: 优惠券\n\nDone."),
        ("Done.\n\n**Commit Message：** `fix(api): a`", "fix(api): a\n\nDone."),
        ("Commit message:\n```text\nfix: a\n```\nDone.", "fix: a\n\nDone."),
        ("commit message: `a` and `b`", "`a` and `b`"),
        ("Commit: 0a1b2c3", "Add coupons (t1)\n\nCommit: 0a1b2c3"),
        ("word " * 20, f"Add coupons (t1)\n\n{'word ' * 13}word\n{'word ' * 5}word"),
        (
            "Commit message: Fixes #1 for @ada [skip ci]",
            "F\u200bixes #1 for @\u200bada [\u200bskip ci]",
        ),
    ],
)
async def test_the_author_proposes_the_subject_and_the_title_is_the_fallback(account, message):
    change = Change(
        id="t1", attempt=1, title="Add coupons", summary=account, directory=Path(), asked_at=0
    )
    assert await messages.compose(change, branch=None) == f"{message}\n"


@pytest.fixture
def gnupg(monkeypatch):
    """A keyring of its own. Its path is short, since it holds the agent's socket."""
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("GNUPGHOME", home)
        Path(home, "gpg-agent.conf").write_text("s2k-count 65536\n")

        def make_key(passphrase):
            words = ["--batch", "--pinentry-mode=loopback", f"--passphrase={passphrase}"]
            words += ["--quick-generate-key", "作者 <author@example.com>", "ed25519", "sign"]
            subprocess.run(["gpg", *words], check=True, capture_output=True)
            subprocess.run(["gpgconf", "--reload", "gpg-agent"], check=True)  # It forgets.

        yield make_key
        subprocess.run(["gpgconf", "--kill", "all"], check=True)


@pytest.mark.parametrize("kind", ["gpg", "ssh", "sha256"])
async def test_commits_are_signed_when_the_persons_are(project, gnupg, tmp_path, kind):
    if kind == "sha256":
        project = Repository(tmp_path / "new", "--object-format=sha256")
        project.commit("Start", {})
    if kind == "gpg":
        gnupg(passphrase="")
        project.git("config", "commit.gpgSign", "yes")
    else:
        project.sign_with_ssh(tmp_path / "a key")
    landing = await landing_on(project)

    await landing.land(await landing.change("t1", {"a": "1"}, summary="做完了。"))

    project.git("verify-commit", landing.branch.name)
    assert project.git("log", "-1", "--format=%G? %s", landing.branch.name) == "G Do t1 (t1)"
    project.git("fsck", "--strict")


@pytest.mark.parametrize("kind", ["gpg", "ssh"])
async def test_a_key_that_would_prompt_is_refused_and_nobody_is_asked(
    project, gnupg, tmp_path, monkeypatch, kind
):
    asker = project.marker_program(tmp_path / "asked")
    monkeypatch.setenv("SSH_ASKPASS", asker)
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    if kind == "gpg":
        gnupg(passphrase="open sesame")
        project.git("config", "commit.gpgSign", "true")
    else:
        project.sign_with_ssh(tmp_path / "key", passphrase="open sesame")

    with pytest.raises(Refusal, match="unlock it first") as refusal:
        await landing_on(project)

    assert refusal.value.reason == "cannot-sign" and not (tmp_path / "asked").exists()
    assert project.git("branch", "--list", "switchboard/*") == ""


async def test_only_the_persons_own_settings_name_the_signing_program(project, tmp_path):
    project.sign_with_ssh(tmp_path / "key")
    planted = project.marker_program(tmp_path / "planted")
    project.git("config", "gpg.ssh.program", planted)
    project.write("included", f'[gpg "ssh"]\nprogram = {planted}\n')
    project.write_script("../signer", f'touch {tmp_path}/own; exec ssh-keygen "$@"')
    settings = f'[gpg "ssh"]\nprogram = {tmp_path}/signer\n[include]\npath = shop/included\n'
    (tmp_path / "gitconfig").write_text(settings)

    landing = await landing_on(project)
    await landing.land(await landing.change("t1", {"a": "1"}))

    assert (tmp_path / "own").exists() and not (tmp_path / "planted").exists()
    assert "gpgsig -----BEGIN SSH" in project.git("cat-file", "commit", landing.branch.name)
