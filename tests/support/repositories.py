"""Git repositories for tests to set up."""

import os
import subprocess
from pathlib import Path

ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Checkout:
    """A checkout that exists already, such as a member's copy."""

    def __init__(self, path):
        self.path = Path(path)

    def git(self, *arguments, check=True, input=None):
        done = subprocess.run(
            ["git", "-C", self.path, *arguments],
            env=os.environ | ENVIRONMENT,
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=check,
        )
        return done.stdout.strip()

    def write(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def write_script(self, name, lines):
        self.write(name, f"#!/bin/sh\n{lines}\n")
        (self.path / name).chmod(0o755)

    def commit(self, subject, files):
        for name, content in files.items():
            self.write(name, content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def subjects(self, branch):
        return self.git("log", "--format=%s", branch).splitlines()


class Repository(Checkout):
    def __init__(self, path, *init_options):
        super().__init__(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main", *init_options)
        self.git("config", "user.name", "作者")
        self.git("config", "user.email", "author@example.com")

    def add_submodule(self, other, path):
        self.git("-c", "protocol.file.allow=always", "submodule", "add", str(other.path), path)
        self.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
        self.commit(f"Add {path}", {})

    def sign_with_ssh(self, key, passphrase=""):
        """Make a key, and have git sign with it and trust it."""
        key.parent.mkdir(parents=True, exist_ok=True)
        make = ["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", key]
        subprocess.run(make, check=True)
        self.write(".git/signers", f"author@example.com {key.with_suffix('.pub').read_text()}")
        self.git("config", "gpg.ssh.allowedSignersFile", str(self.path / ".git" / "signers"))
        self.git("config", "gpg.format", "ssh")
        self.git("config", "user.signingKey", f"{key}.pub")
        self.git("config", "commit.gpgSign", "true")

    def marker_program(self, marker):
        """A program that does nothing but show, by creating `marker`, that it ran."""
        program = self.path / ".git" / "mark"
        program.write_text(f"#!/bin/sh\ntouch '{marker}'\n", encoding="utf-8")
        program.chmod(0o755)
        return str(program)
