"""The teams' tools, as a model sees them. The person's commands are in `admin.teams`."""
