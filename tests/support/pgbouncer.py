"""PgBouncer in transaction mode, in front of the tests' PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from benchmarks.postgres import PASSWORD
from dsh_switchboard.harness.waiting import eventually

# Taking server connections in turn shows at once whatever leans on a session's state.
_CONFIG = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
"""


@pytest.fixture(scope="session")
def through_pgbouncer(postgres):
    """Turns a URL of the server into one that goes through the pooler."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def pooled(url):
        return url.replace(f":{postgres.port}/", f":{port}/")

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(pooled(postgres.url)):
            return True

    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as root:
        Path(root, "config").write_text(_CONFIG.format(server=postgres.port, port=port))
        Path(root, "users").write_text(f'"switchboard" "{PASSWORD}"\n')
        as_user = {}
        if os.geteuid() == 0:  # It will not run as root.
            shutil.chown(root, "nobody")
            as_user = {"user": "nobody"}
        with subprocess.Popen([program, "--quiet", "config"], cwd=root, **as_user) as process:
            try:
                eventually(answers)
                yield pooled
            finally:
                process.kill()
