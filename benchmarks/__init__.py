"""Measures speed, memory and size against baselines, for docs/reference/performance.md."""
