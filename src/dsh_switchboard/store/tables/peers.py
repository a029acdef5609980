"""Tables for peers."""
