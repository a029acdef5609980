"""The demo's scenes. Each module has a `TITLE`, and a function `play(stage)` that runs it."""
