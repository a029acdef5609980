"""Git repositories for tests to set up."""

import os
import subprocess
from pathlib import Path

ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, path, *init_options):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main", *init_options)
        self.git("config", "user.name", "作者")
        self.git("config", "user.email", "author@example.com")

    def git(self, *arguments, check=True, input=None):
        done = subprocess.run(
            ["git", "-C", self.path, *arguments],
            env=os.environ | ENVIRONMENT,
            input=input,
            capture_output=True,
            encoding="utf-8",
            check=check,
        )
        return done.stdout.strip()

    def write(self, name, content):
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, subject, files):
        for name, content in files.items():
            self.write(name, content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def marker_program(self, marker):
        """A program that does nothing but show, by creating `marker`, that it ran."""
        program = self.path / ".git" / "mark"
        program.write_text(f"#!/bin/sh\ntouch '{marker}'\n", encoding="utf-8")
        program.chmod(0o755)
        return str(program)
