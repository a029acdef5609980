"""The `switchboard` command."""

import atexit
import gc
import sys

_NEW_OBJECTS_PER_COLLECTION = 50_000


def main() -> None:
    # Searching the libraries for garbage, as they load and again at exit, would take a third of a
    # short command's time.
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    match sys.argv[1:]:
        # Ahead of the command-line library, which would take most of the time that a hook has.
        case ["mcp", "hook", home, "claude-code" | "codex" as client]:
            from dsh_switchboard.entrypoints.mcp import forwarding

            forwarding.run(client, home)
        case ["mcp", "hook", home, peer_id]:
            from dsh_switchboard.entrypoints.mcp import hook

            hook.run(home, peer_id)
        case _:
            from dsh_switchboard.entrypoints import cli

            cli.main()


if __name__ == "__main__":
    main()
