"""Stores and delivers all mail: between sessions, to domains, in teams and from Switchboard.

A message carries its own policy, such as whether it starts a turn, so nothing here depends on which
tool sent it. `posting` accepts a message, `queue` stores it, and `delivery` hands it to the
recipient's dsh. Its status moves as follows:

    pending -> delivering -> delivered -> read,  or withdrawn,  or failed

dsh drops unread mail when it exits, so a message counts as read only once its entry in the
recipient's log is on disk. It goes back to `pending` only if dsh says that it does not have it.
"""
