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
        # A hook skips the command-line library, whose import would take most of a hook's time.
        case ["mcp", "hook", "claude-code" | "codex" as client, "--home", home]:
            from dsh_switchboard.entrypoints.mcp import forwarding

            forwarding.run(client, home)
        # The library would exit with 2 here, which makes a client block the prompt or tool call.
        case ["mcp", "hook", *_]:
            from dsh_switchboard.entrypoints.mcp import forwarding

            forwarding.warn_of_wrong_arguments()
        case _:
            try:
                from dsh_switchboard.entrypoints import cli

                cli.main()
            except KeyboardInterrupt:  # The library does the same, but only once it has loaded.
                sys.exit(130)


if __name__ == "__main__":
    main()
