"""Tasks: their records, the rules for changing them, and their history."""
