"""Runs real dsh against a scripted model, for the demo, the tests and the benchmarks.

Start with `driver.Dsh`, which runs one host, and `model.ScriptedModel`, which answers that host's
model requests. Neither needs an API key or a network.
"""
