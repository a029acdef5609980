"""The agents that Switchboard starts, and the rights that a session may hand on to them."""
