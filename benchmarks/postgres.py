"""A throwaway PostgreSQL server on loopback, for benchmarks, the soak and tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg

from dsh_switchboard.harness.waiting import eventually

PASSWORD = "open-sesame-7"


def find_postgres():
    """Return the directory of PostgreSQL's programs, or None if it is not installed."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


class PostgresServer:
    def __init__(self, durable=True, parent=None):
        self._parent = parent
        self._options = [] if durable else ["-c", "fsync=off", "-c", "max_wal_size=64MB"]
        # PostgreSQL will not run as root.
        self._as_user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self._process = None

    def __enter__(self):
        self._root = Path(tempfile.mkdtemp(prefix="postgres-", dir=self._parent))
        (self._root / "password").write_text(PASSWORD)
        if self._as_user:
            shutil.chown(self._root, "nobody")
        options = [
            "-U",
            "switchboard",
            "-A",
            "password",
            "--pwfile",
            "password",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        self._run("initdb", "-D", "data", "--locale", "C", *options).wait()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = self.url_of("postgres")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self._root)

    def url_of(self, database):
        return f"postgresql://switchboard:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [find_postgres() / program, *arguments]
        return subprocess.Popen(command, cwd=self._root, **quiet, **self._as_user)

    def start(self):
        place = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._process = self._run("postgres", *place, *self._options)

        def answers():
            with suppress(psycopg.OperationalError):
                return self.sql("SELECT 1")

        eventually(answers)

    def stop(self, how=signal.SIGINT):
        """Stop the server: cleanly with SIGINT, or with SIGQUIT as a crash that it must recover
        from.
        """
        self._process.send_signal(how)
        self._process.wait()

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None
