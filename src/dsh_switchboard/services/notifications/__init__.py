"""Tells the person that something needs them, through the URLs or the command in `[notify]`.

`alerts` decides what to send and when, and `sending` sends it.
"""
