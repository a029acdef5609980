"""What a person can see and do, with no user interface in it.

The command line, the slash commands and the board in `entrypoints` all call these functions, so
they agree with each other.
"""
