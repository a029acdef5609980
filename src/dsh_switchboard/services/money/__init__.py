"""What model requests cost, and the limits on spending.

`prices` says what a request costs. `meter` writes it to the ledger, billed to one of the
`accounts`, and `totals` reads the ledger. The limits are the person's `caps` and the teams'
`budgets`. This package only counts: `services.holds` stops the sessions that have reached a limit.

A *route* names a model as `provider/model`. Money is counted in *nanos*, billionths of a dollar.
"""
