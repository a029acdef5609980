"""Telling the person, wherever they are, that something needs them."""
