"""Compiles the translations, so that a command reads them in a moment and without Babel."""

import io
from datetime import UTC, datetime

from babel.messages import mofile, pofile

from dsh_switchboard.core.language import CATALOGUES

PATH = CATALOGUES / "zh.mo"


def compiled():
    with PATH.with_suffix(".po").open("rb") as source:
        catalogue = pofile.read_po(source)
    # Otherwise the file would have the present time in it, and differ after every compilation.
    catalogue.creation_date = datetime.fromtimestamp(0, UTC)
    file = io.BytesIO()
    mofile.write_mo(file, catalogue)
    return file.getvalue()
