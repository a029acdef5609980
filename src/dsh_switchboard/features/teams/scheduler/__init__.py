"""The scheduler: what happens to a team by itself, with no call from a tool or the person.

It runs in every process that has one of a team's sessions loaded. Whenever something about the team
changes, it gives the team a *round*: one look, in which it does all that is due.
"""
