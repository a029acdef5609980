"""Tables for teams."""
