"""Starts sidecars by forking a process that has done their imports, which take over a second.

dsh runs a small stand-in, which hands its pipes, environment and directory to the fork server, and
lives as long as the forked sidecar does. So dsh sees when a sidecar dies, though always with exit
code 0. dsh cannot kill such a sidecar, and a test of that needs a host as shipped.
"""

import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_SIDECAR = "dsh_switchboard.entrypoints.sidecar"
# The sidecar's modules, and those that it loads on first use.
_PRELOADED = (
    f"{_SIDECAR}.server",
    "anyio._backends._asyncio",
    "dsh_switchboard.entrypoints.board",
    "dsh_switchboard.store.postgres",
    "sqlalchemy.dialects.sqlite",
)

_STAND_IN = """
import marshal, os, socket, sys
server = socket.socket(socket.AF_UNIX)
server.connect(sys.argv[1])
socket.send_fds(server, [b"."], [0, 1, 2])
server.sendall(marshal.dumps((os.getpid(), os.getcwd(), dict(os.environ))))
server.shutdown(socket.SHUT_WR)
server.recv(1)
"""


class SidecarForks:
    def __init__(self, folder):
        self._folder = folder
        self.command = [sys.executable, "-I", "-S", "-c", _STAND_IN, str(folder / "socket")]
        """What dsh runs in place of the sidecar."""

    def sidecar_behind(self, stand_in_pid):
        """Return the id of the live sidecar that this process stands in for, if there is one."""
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            sidecar = psutil.Process(int((self._folder / str(stand_in_pid)).read_text()))
            if sidecar.status() != psutil.STATUS_ZOMBIE:
                return sidecar.pid
        return None


@contextmanager
def fork_server():
    """Run the fork server, and yield its `SidecarForks`."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        command = [sys.executable, "-I", "-X", "utf8", __file__, str(listener.fileno()), folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]):
            listener.close()  # If the server fails, a stand-in is refused, and does not hang.
            yield SidecarForks(Path(folder))


def _serve(listener, folder):
    """Fork a sidecar for each stand-in that connects, until standard input closes."""
    gc.disable()
    from genai_prices.data_snapshot import get_snapshot

    from dsh_switchboard import app

    for module in _PRELOADED:
        importlib.import_module(module)
    get_snapshot()
    for feature in app.FEATURES:
        for tool in feature.tools:
            assert tool.schema  # It is worked out once, and kept.
    gc.freeze()
    signal.signal(signal.SIGCHLD, _reap)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as stand_in:
            if os.fork() == 0:
                listener.close()
                _become_sidecar(stand_in, folder)


def _reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _become_sidecar(stand_in, folder):
    """Run the sidecar's own main module, which ends the process and so the stand-in's wait."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, pipes, _, _ = socket.recv_fds(stand_in, 1, 3)
    with stand_in.makefile("rb") as message:
        stand_in_pid, directory, environment = marshal.loads(message.read())
    for standard, pipe in enumerate(pipes):
        os.dup2(pipe, standard)
        os.close(pipe)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    (folder / str(stand_in_pid)).write_text(str(os.getpid()))
    runpy.run_module(_SIDECAR, run_name="__main__")


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
