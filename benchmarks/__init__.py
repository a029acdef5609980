"""Measures speed, memory and size against baselines. docs/reference/performance.md has the results."""
