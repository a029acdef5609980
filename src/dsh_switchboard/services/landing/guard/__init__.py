"""The guard, which keeps the author of a change from changing its own judge.

It decides from trees and test results, and never from the author's words.

- `screening` looks at the files alone, for protected paths, secrets and junk.
- `trial` has the further steps in order. The first is `candidate`: the checks on the merged result.
- `judging_side` builds the tree in which the old tests judge the new code, and `old_tests` says
  what a run of that tree shows.
- `held_back` judges by the tests that no agent may see, whose files are the `holdout`.
- `flakes` tells a flaky test from a failing one.
"""
