"""What a model sees: the team tools, with their arguments and receipts."""
