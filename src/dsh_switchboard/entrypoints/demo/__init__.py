"""`switchboard demo`: short scenes that show Switchboard at work in real dsh.

`show` starts dsh with the scripted model from `harness`, and plays each of the `scenes`. A scene
uses a `stage.Stage` to make calls, narrate and check what happened.
"""
