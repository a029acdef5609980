"""What keeps sessions from going on: pauses, halts, reached caps and used-up budgets.

`holds` answers whether a session may go on, and `halts` says what a halt stops. The stopping itself
is done inside dsh by the shim's *gate*, which parks a held session before its next step, model
request or tool call. `orders` puts the holds into the gate's form, and `enforcing` sends them.
`interruptions` records who was stopped, so that `mail.carry_on` can get them going again.
"""
