"""The hook that Codex runs. It passes the event to the sidecar, and prints the answer.

It runs with no site packages, so that it starts quickly.
"""

import os
import socket
import sys

ADDRESS_VARIABLE = "SWITCHBOARD_HOOK_TOKEN"
"""The variable with the sidecar's port, and a secret that the agent's shells do not get."""

if __name__ == "__main__":
    port, _, secret = os.environ[ADDRESS_VARIABLE].partition(":")
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", int(port)))
        connection.sendall(secret.encode() + sys.stdin.buffer.read())
        connection.shutdown(socket.SHUT_WR)
        answer = connection.makefile("rb").read()
    sys.stdout.buffer.write(answer)
    sys.exit(0 if answer else 2)
