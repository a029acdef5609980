"""`switchboard report`: what waits for the person, what finished or failed, and what it cost.

The report is made from the store and git alone, with no model call. `sections` puts it together
from what `teams` and `spending` say.
"""

from dsh_switchboard.admin.report.lines import Report, as_markdown
from dsh_switchboard.admin.report.sections import read

__all__ = ["Report", "as_markdown", "read"]
