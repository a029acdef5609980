"""The steps by which work moves: handing a task out, taking it in, sending it back, taking it away.

A step changes the records and queues the mail about that in one transaction, so a kill cannot
part the two. Tools, the person's commands, the scheduler and the jobs all use the same steps.
"""
