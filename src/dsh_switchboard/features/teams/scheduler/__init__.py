"""Keeps teams moving: it hands tasks out, and tells the captain what is stuck."""
