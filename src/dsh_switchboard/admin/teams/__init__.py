"""The person's view of teams and tasks, and their controls. None of it needs a captain or dsh."""
