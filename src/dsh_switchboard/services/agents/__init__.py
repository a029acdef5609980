"""The agents that work in teams: those that Switchboard starts, and guests.

An agent that Switchboard starts has a `driver`, which starts it in a directory, interrupts it and
stops it. A guest is a session that the person started. It can only be sent mail, and its
`capabilities` say what else can be counted on. `delegation` decides the rights of a new agent.
"""
