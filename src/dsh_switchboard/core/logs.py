"""Sets up Switchboard's log file, which all its processes share.

Log lines name tools, ids and reasons. They never hold a message's body or a tool's arguments.
"""

import logging
import os
from contextlib import suppress
from pathlib import Path

LIMIT_BYTES = 2_000_000
_OLDER_KEPT = 3


class _SharedLog(logging.Handler):
    """A handler for a log file that many processes write, and that any of them may rotate.

    The file is opened anew for each line. Windows cannot rename a file that is open, and on other
    systems a process that kept it open would go on writing to the renamed file.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Rotating fails while another process has the file open. A later line tries again.
            with suppress(OSError):
                if self._path.stat().st_size >= LIMIT_BYTES:
                    self._rotate()
            with self._path.open("ab") as file:
                file.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        except Exception:  # noqa: BLE001
            self.handleError(record)

    def _rotate(self) -> None:
        """Rename the log to `.1`, after moving `.1` to `.2` and so on. The oldest is dropped."""
        # The current log first gets a temporary name, so that no older log is dropped if another
        # process has it open.
        full_log = self._path.replace(f"{self._path}.0-{os.getpid()}")
        for number in range(_OLDER_KEPT - 1, 0, -1):
            with suppress(OSError):
                Path(f"{self._path}.{number}").replace(f"{self._path}.{number + 1}")
        full_log.replace(f"{self._path}.1")


def start_logging(home: Path) -> None:
    handler = _SharedLog(home / "switchboard.log")
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(process)d %(levelname)s %(name)s %(message)s")
    )
    logger = logging.getLogger("dsh_switchboard")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    # A full disk must not turn each log line into a traceback on the host's terminal.
    logging.raiseExceptions = False
