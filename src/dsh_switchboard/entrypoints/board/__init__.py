"""The board: Switchboard's live web page.

Inside dsh it has no port of its own: dsh authenticates each request, and the shim passes it to
`serving`. Without dsh, `standalone` does that. A page's data comes from `views`, and `rendering`
fills its template. Its buttons run `actions`. `export` writes a run's pages as one file.
"""

from dsh_switchboard.entrypoints.board.serving import respond

__all__ = ["respond"]
