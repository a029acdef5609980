"""The demo, with the scripted model and host driver that tests and benchmarks share."""
