"""Plans: a file in which a person or a tool has listed work, read as tasks with an order.

`markdown`, `task_master` and `ralph` each read one format, and `ids` and `order` finish what they
found. Nothing here uses the store, and a plan's file is never written.
"""

from dsh_switchboard.services.plans.order import to_do
from dsh_switchboard.services.plans.plan import SIZE_LIMIT, TASK_LIMIT, Plan, PlanTask
from dsh_switchboard.services.plans.reading import file_in, parse, read

__all__ = ["SIZE_LIMIT", "TASK_LIMIT", "Plan", "PlanTask", "file_in", "parse", "read", "to_do"]
