"""Members: their records, and starting and stopping their sessions."""
