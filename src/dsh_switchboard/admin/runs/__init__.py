"""Starting, continuing and finishing a run: a team with no captain, in a dsh of its own."""
