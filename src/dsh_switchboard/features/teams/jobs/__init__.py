"""From task to branch: checks, review, the members' copies and the merge queue.

    reported completed -> checking -> in-review -> merging -> completed

`stages` moves a task along, in the store. `runner` does the slow work of each stage as a job. A job
can be cut off at any point, and is then done again from its start.
"""
