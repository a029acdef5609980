"""The database that every process shares. Only this package names a dialect."""

from dsh_switchboard.store.engine import Store, open_store
from dsh_switchboard.store.transaction import Transaction

__all__ = ["Store", "Transaction", "open_store"]
