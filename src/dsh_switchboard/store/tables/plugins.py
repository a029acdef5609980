"""Tables for plugins."""
