"""Signs commits as the person's git would, with GPG, SSH or X.509.

No sandbox may reach the key, so the signing program runs outside it, and is given nothing but the
commit's text. It is started here and not by git, which has no way to forbid it to prompt.
"""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Literal

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program
from dsh_switchboard.core.text import one_line
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.workspaces.git_config import GitConfig

Format = Literal["openpgp", "ssh", "x509"]

_TIMEOUT_SECONDS = 20
_USUAL_PROGRAMS: dict[Format, str] = {"openpgp": "gpg", "ssh": "ssh-keygen", "x509": "gpgsm"}
_KINDS: dict[Format, str] = {"openpgp": "GPG", "ssh": "SSH", "x509": "X.509"}
_NEVER_ASK = ("--batch", "--no-tty", "--pinentry-mode=error")
# A setting that starts in one of these ways is a public key itself, and not the name of a file.
_LITERAL_KEY = ("key::", "ssh-")


class Signer(Data):
    format: Format
    program: str
    """The signing program's name or full path, from the person's own settings."""
    key: str
    """The value of `user.signingKey`, or for SSH its file's full path. It may be empty."""
    key_command: str = ""
    """The person's command that lists their SSH keys, of which the first is the default."""

    @property
    def in_words(self) -> str:
        kind = _KINDS[self.format]
        return (
            _("the {kind} key {key}", kind=kind, key=one_line(self.key, 80))
            if self.key
            else _("your {kind} key", kind=kind)
        )

    def signature(self, payload: bytes, committer: str) -> bytes:
        """Sign a text without asking anybody anything, or refuse. This blocks."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if self.format == "ssh":
                signature = self._with_ssh(payload, Path(folder))
            else:
                is_gnupg = Path(self.program).name.startswith("gpg")
                words = [*(_NEVER_ASK if is_gnupg else ()), "--status-fd=2"]
                words += ["-bsau", self.key or committer]
                signature = self._run([self.program, *words], Path(folder), payload)
        if not signature.startswith(b"-----BEGIN"):
            raise self._cannot_sign(_("{program} gave no signature", program=self.program))
        return signature.replace(b"\r", b"")

    def _with_ssh(self, payload: bytes, folder: Path) -> bytes:
        key = self.key
        if not key and self.key_command:
            key = os.fsdecode(self._run(shlex.split(self.key_command), folder)).partition("\n")[0]
        if not key:
            raise self._cannot_sign(_("user.signingKey is not set"))
        if key.startswith(_LITERAL_KEY):  # ssh-keygen asks the SSH agent for the private half.
            (folder / "key.pub").write_text(key.removeprefix("key::"), encoding="utf-8")
            key = str(folder / "key.pub")
        text, signature = folder / "commit", folder / "commit.sig"
        text.write_bytes(payload)
        self._run([self.program, "-Y", "sign", "-n", "git", "-f", key, str(text)], folder)
        return signature.read_bytes() if signature.is_file() else b""

    def _run(self, argv: list[str], folder: Path, feed: bytes = b"") -> bytes:
        # A relative path would be the checkout's, where a session could have put the program.
        name = os.path.expanduser(argv[0])  # noqa: PTH111
        program = own_program(name) if Path(name).is_absolute() or os.sep not in name else None
        if program is None:
            raise self._cannot_sign(_("{program} is not installed", program=argv[0]))
        try:
            done = subprocess.run(
                [program, *argv[1:]],
                cwd=folder,
                env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
                input=feed,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                start_new_session=True,  # It then has no terminal to ask in.
            )
        except subprocess.TimeoutExpired:
            raise self._cannot_sign(
                _("it has waited {seconds} s for somebody", seconds=_TIMEOUT_SECONDS)
            ) from None
        except OSError as error:
            raise self._cannot_sign(
                _("{program} cannot be started: {why}", program=program, why=error.strerror)
            ) from None
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            said = " ".join(line for line in lines if not line.startswith("[GNUPG:]"))
            said = said.replace(f"{folder}{os.sep}", "")  # That folder is another each time.
            raise self._cannot_sign(
                one_line(said, 300) or _("{program} has failed", program=argv[0])
            )
        return done.stdout

    def _cannot_sign(self, why: str) -> Refusal:
        unlock = (
            _("`ssh-add`, with an SSH agent running")
            if self.format == "ssh"
            else "`echo | gpg --clearsign`"
        )
        return Refusal(
            "cannot-sign",
            _(
                "Your commits are signed, but {key} cannot sign unattended ({why}). If it needs a "
                "passphrase, unlock it first, as with {unlock}. A signing program is taken only "
                "from your global git settings. To go without signing in this repository, use "
                "`git config commit.gpgSign false`.",
                key=self.in_words,
                why=why,
                unlock=unlock,
            ),
        )


def configured(config: GitConfig, top: Path) -> Signer | None:
    """Return how the person's commits are signed in a checkout, or None if they are not."""
    if not config.is_on("commit.gpgsign"):
        return None
    written = config.get("gpg.format", "openpgp").lower()
    form = next((each for each in _USUAL_PROGRAMS if each == written), None)
    if form is None:
        raise Refusal(
            "cannot-sign",
            _("Git's gpg.format is {written}, which git does not know.", written=repr(written)),
        )
    keys = [f"gpg.{form}.program", *(["gpg.program"] if form == "openpgp" else [])]
    program = config.personal.last(*keys)
    return Signer(
        format=form,
        program=program.value if program else _USUAL_PROGRAMS[form],
        key=str(_key_file(config, top) or config.get("user.signingkey")),
        key_command=config.personal.get("gpg.ssh.defaultkeycommand"),
    )


def _key_file(config: GitConfig, top: Path) -> Path | None:
    key = config.get("user.signingkey")
    is_file = config.get("gpg.format").lower() == "ssh" and key and not key.startswith(_LITERAL_KEY)
    return top / os.path.expanduser(key) if is_file else None  # noqa: PTH111


def key_files(config: GitConfig, top: Path) -> list[Path]:
    """Return the file with an SSH key's private half, if any. Git may be told the public one."""
    file = _key_file(config, top)
    return [Path(str(file).removesuffix(".pub"))] if file and not file.is_dir() else []


def with_signature(commit: bytes, signature: bytes) -> bytes:
    """Return a commit's text with its signature as the last header, which is where git puts it."""
    headers, _gap, message = commit.partition(b"\n\n")
    is_sha256 = len(headers.partition(b"\n")[0].removeprefix(b"tree ")) == 64
    name = b"gpgsig-sha256" if is_sha256 else b"gpgsig"
    value = signature.strip().replace(b"\n", b"\n ")
    return b"%s\n%s %s\n\n%s" % (headers, name, value, message)
