"""What is spent, and the limits on it: the meter, prices, caps and teams' budgets."""
