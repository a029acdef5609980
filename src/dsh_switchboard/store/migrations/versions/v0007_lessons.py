"""A lesson's files and project, the hints that were given, and an index of stems."""

import zlib
from collections import defaultdict

from alembic import op
from snowballstemmer.english_stemmer import EnglishStemmer  # type: ignore[import-untyped]
from sqlalchemy import JSON, Column, Connection, PrimaryKeyConstraint, Text, text

revision = "0007"
down_revision = "0006"

_BLOCK = 8192
_SIZE_DIGITS = 20


def upgrade() -> None:
    op.add_column("lessons", Column("project", Text))
    op.add_column("lessons", Column("files", JSON, nullable=False, server_default="[]"))
    op.create_table(
        "lesson_hints",
        Column("lesson", Text, nullable=False),
        Column("session", Text, nullable=False),
        PrimaryKeyConstraint("lesson", "session", name="pk_lesson_hints"),
    )
    op.execute(
        "UPDATE lessons SET project = (SELECT project FROM sessions WHERE id = lessons.source) "
        "WHERE lower(scope) = 'project'"
    )
    connection = op.get_bind()
    for block in connection.scalars(text("SELECT DISTINCT block FROM lesson_terms")).all():
        _index_again(connection, block)


def _index_again(connection: Connection, block: int) -> None:
    """A stem's bitmap is the union of its words', so no lesson's text need be read."""
    stemmer, bitmaps = EnglishStemmer(), defaultdict[str, int](int)
    here = {"block": block, "first": block * _BLOCK, "last": (block + 1) * _BLOCK - 1}
    old = text("SELECT term, bits FROM lesson_terms WHERE block = :block")
    for term, packed in connection.execute(old, here):
        if not term.startswith("#size:"):
            stem = stemmer.stemWord(term) if term.isascii() and term.isalpha() else term
            bitmaps[stem] |= int.from_bytes(zlib.decompress(packed), "little")

    # Words that share a stem now count once, so each lesson's size is added up again.
    sizes = [0] * _SIZE_DIGITS
    for carry in (bits for term, bits in bitmaps.items() if term[0] not in "#~"):
        for place in range(_SIZE_DIGITS):
            sizes[place], carry = sizes[place] ^ carry, sizes[place] & carry
            if not carry:
                break
    bitmaps.update({f"#size:{place}": bits for place, bits in enumerate(sizes) if bits})

    bound = "SELECT slot, project FROM lessons WHERE slot BETWEEN :first AND :last"
    for slot, project in connection.execute(text(f"{bound} AND project IS NOT NULL"), here):
        for term in ("#project", f"#project={project}"):
            bitmaps[term] |= 1 << slot % _BLOCK

    connection.execute(text("DELETE FROM lesson_terms WHERE block = :block"), here)
    rows = [{"term": term, "block": block, "bits": _pack(bits)} for term, bits in bitmaps.items()]
    connection.execute(text("INSERT INTO lesson_terms VALUES (:term, :block, :bits)"), rows)


def _pack(bits: int) -> bytes:
    return zlib.compress(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), 1)
