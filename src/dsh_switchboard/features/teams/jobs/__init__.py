"""Jobs: a team's slow work outside the store, which is checks, copies and merges.

`due` works out from the store which jobs there are, and `runner` runs them. Most jobs hand their
work to `services.landing`, and turn its answer into a step of `dispatch`. No job is stored, so one
that is cut off is simply found to be due again, and done from its start.
"""
