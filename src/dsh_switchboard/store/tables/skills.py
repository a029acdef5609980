"""Tables for skills."""
