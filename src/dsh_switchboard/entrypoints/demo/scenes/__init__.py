"""One module for each scene, with a `TITLE` and a `play(stage)`."""
