"""The `switchboard` command."""

import atexit
import gc
import os
import sys

_NEW_OBJECTS_PER_COLLECTION = 50_000


def _run() -> None:
    try:
        from dsh_switchboard.entrypoints import cli

        cli.main()
    except KeyboardInterrupt:  # The library does the same, but only once it has loaded.
        sys.exit(130)


def _run_briefly() -> None:
    """Run a command that prints once and ends, without ever freeing its memory.

    If it succeeds, it has closed the store and left nothing to clean up. The process then ends at
    once, since taking the loaded libraries apart would only keep the person waiting.
    """
    gc.disable()
    try:
        # The store's libraries load sooner from here than from the end of a long chain of imports,
        # where Python allocates and frees a block of its stack thousands of times.
        import dsh_switchboard.store  # noqa: F401

        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except SystemExit as ending:
        if ending.code:
            raise
    for stream in filter(None, (sys.stdout, sys.stderr)):  # A stream that was never open is None.
        stream.flush()
    os._exit(0)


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
        case ["status" | "cost" | "report", *options] if {"--watch", "--help"}.isdisjoint(options):
            _run_briefly()
        case _:
            _run()


if __name__ == "__main__":
    main()
