"""The metadata and the column types that all the tables share."""

from sqlalchemy import BigInteger, Integer, MetaData

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# This is the type of an automatic id. SQLite numbers rows only for a column declared INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")
# This is the type of a time, in milliseconds since the epoch.
Milliseconds = BigInteger()
