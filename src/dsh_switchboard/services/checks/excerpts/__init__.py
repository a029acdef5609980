"""Shortening a failed command's output to the part that helps to mend the failure.

`lines` knows how runners, compilers and linters print, and `choosing` decides what fits.
"""

from dsh_switchboard.services.checks.excerpts.choosing import end_with_first_failures, excerpt

__all__ = ["end_with_first_failures", "excerpt"]
