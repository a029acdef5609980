"""One module for each subject, with a `measure(scratch)` that yields `Figure`s."""
