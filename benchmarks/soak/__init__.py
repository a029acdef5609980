"""The crash soak. `chats` kills processes during mail and team work, and `runs` during a run."""
