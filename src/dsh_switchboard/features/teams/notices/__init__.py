"""All that Switchboard writes to a team's sessions, in one module for each kind of reader."""
