"""What every layer shares: ids, errors, settings and the tool machinery."""
