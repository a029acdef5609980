"""The rotating log. It names tools, ids and reasons, and never a body or an argument."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path


def start_logging(home: Path) -> None:
    handler = RotatingFileHandler(
        home / "switchboard.log", maxBytes=2_000_000, backupCount=3, encoding="utf-8", delay=True
    )
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(process)d %(levelname)s %(name)s %(message)s")
    )
    logger = logging.getLogger("dsh_switchboard")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    # A full disk must not turn each log line into a traceback on the host's terminal.
    logging.raiseExceptions = False
