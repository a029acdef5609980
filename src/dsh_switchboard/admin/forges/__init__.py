"""Pushing a team's branch, its pull request, and reading issues, on GitHub and GitLab.

All of it runs in the person's own command, outside the sandbox, with their `git`, `gh` and `glab`.
"""
