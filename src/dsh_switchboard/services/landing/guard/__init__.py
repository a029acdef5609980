"""The guard, which keeps the author of a change from changing its own judge.

It decides from trees and test results, and never from the author's words.

- `screening` looks at the files alone, for protected paths, secrets and junk.
- `trial` runs the checks on the merged result, and compares their tests with the branch's.
- `judging_side` builds the tree in which the old tests judge the new code, and `old_tests` says
  what a run of that tree shows.
- `held_back` runs the tests that no agent may see.
- `flakes` tells a flaky test from a failing one, and finds out who has brought it.
- `start` checks the commit from which the work begins.
"""
