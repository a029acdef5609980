"""The tools, by group. Features share code through services and never import each other."""
