"""The board: Switchboard's live web page in dsh's sidebar.

It has no port of its own. dsh authenticates each request, and the shim passes it to `serving`. A
page's data comes from `views`, and `rendering` fills its template. Its buttons run `actions`.
"""

from dsh_switchboard.entrypoints.board.serving import respond

__all__ = ["respond"]
