"""`switchboard demo`: a run that a person can follow, with no key and no network.

`shop` is the repository and its plan, `agents` scripts the model, and `show` starts the real
`switchboard run` on them and checks what it has done.
"""
