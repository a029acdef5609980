"""The ways into Switchboard, each a thin front end over `admin` and the features.

`sidecar` is the process beside dsh, and serves dsh's slash `commands` and the `board`. `cli` is the
`switchboard` command, `mcp` serves other clients, and `demo` shows the product at work.
"""
