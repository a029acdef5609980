"""Measures speed, memory and size against baselines. docs/performance.md has the results."""
