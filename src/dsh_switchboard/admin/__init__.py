"""What a person does, with no user interface in it. The front ends in `entrypoints` call this."""
