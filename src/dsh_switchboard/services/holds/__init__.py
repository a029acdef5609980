"""What stops work: pauses, halts, and caps and budgets that are reached."""
