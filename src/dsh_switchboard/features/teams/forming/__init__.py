"""Forming a team, and adding members and tasks to it, for a captain's tools."""
