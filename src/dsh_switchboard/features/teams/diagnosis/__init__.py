"""Working out, from the store alone, why each member, task and team is or is not moving.

Dispatch, the reports of stalls and every listing all ask here. So they agree with each other, and
none of them has any state to recover after a crash.
"""
