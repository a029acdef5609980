"""One engine for all mail. A message carries its own policy, so nothing here knows a tool.

    pending -> delivering -> delivered -> read,  or withdrawn,  or failed

A message is ours until its entry in the recipient's log is on disk. Only the host's word that a
handed-over message is missing ever moves it back to `pending`.
"""
