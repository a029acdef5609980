"""Landing: taking a change from the directory in which it was made to a commit on a branch.

    intake.examine ──▶ Passed or NeedsVerdict ◀─▶ queue.land ──▶ Landed
          └────────────────▶ SentBack ◀───────────────┘

Both steps consult the `guard`, which can also have the queue ask for a verdict.

The *author* of a change is whoever made it. Landing does not know who that is, and tells nobody
anything: it returns one of the outcomes in `changes`, and its caller acts on that. It writes
nothing to the store either, so the caller can record a landing and all that follows from it in one
transaction. Any step can be cut off, and is then safe to do again from its start.
"""
