"""Writes a first `switchboard.toml`, with the setup and the checks that are usual for a repository.

There is one module for each language. They only read files, and never run a project's programs.
"""

from dsh_switchboard.admin.init.writing import Written, write_project_file

__all__ = ["Written", "write_project_file"]
