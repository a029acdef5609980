"""Mail that expects a reply. Its asker always hears: an answer, or why none will come."""
