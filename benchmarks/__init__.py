"""Speed, memory and size, each beside its baseline. docs/performance.md has the results."""
