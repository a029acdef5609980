"""Who owns each domain, and which of a project's files belong to it."""
