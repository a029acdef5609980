"""Runs commands and git in dsh's sandbox, and manages copies of the person's repository.

A copy is a clone in which one agent works, or in which one change is checked.
"""
