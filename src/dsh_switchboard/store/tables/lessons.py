"""Tables for lessons."""
