"""A shell in a terminal, in which a test types as a reader of the manual would."""

import re

import pexpect

_PROMPT = "<ready:"
_SECONDS = 300
# The terminal is wide so that no line is broken in the middle of a word.
_ROWS_AND_COLUMNS = (50, 400)
_CURSOR_UP, _ERASE_LINE = "\x1b[1A", "\x1b[2K"


def on_the_screen(printed):
    """Return what output leaves in a terminal, once its live tables have been erased."""
    lines = [""]
    for piece in re.split(r"(\n|\x1b\[[0-?]*[@-~])", printed.replace("\r", "")):
        if piece == "\n":
            lines.append("")
        elif piece == _CURSOR_UP:
            lines.pop()
        elif piece == _ERASE_LINE:
            lines[-1] = ""
        elif not piece.startswith("\x1b"):
            lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines).strip("\n")


class Terminal:
    def __init__(self, directory, environment):
        self._shell = pexpect.spawn(
            "bash",
            ["--norc", "--noprofile", "--noediting"],
            cwd=directory,
            env=environment | {"PS1": f"{_PROMPT}$?>", "PS2": "", "TERM": "xterm"},
            dimensions=_ROWS_AND_COLUMNS,
            echo=False,
            encoding="utf-8",
            timeout=_SECONDS,
        )
        self._shell.expect(_PROMPT + r"\d+>")

    def run(self, command, interrupt_at=None):
        """Return a command's exit status and its output. Its question is answered with yes.

        `interrupt_at` is a pattern, at which Ctrl-C is pressed.
        """
        self._shell.sendline(command)
        awaited = [_PROMPT + r"(\d+)>", r"\[y/N\] ", *filter(None, [interrupt_at])]
        printed = ""
        while (which := self._shell.expect(awaited)) != 0:
            printed += self._shell.before + self._shell.after
            if which == 1:
                self._shell.sendline("y")
                printed += "y\n"
            else:
                self._shell.sendintr()
                awaited.pop()
        return int(self._shell.match[1]), on_the_screen(printed + self._shell.before)

    def close(self):
        self._shell.close(force=True)
