"""The tools that load a local plugin into the running dsh, and again after each restart."""
