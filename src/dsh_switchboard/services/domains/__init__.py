"""Records which session owns each domain, and which files only that owner may edit.

A domain is a named part of a project, such as `shop:api`. The tools are in `features.domains`.
"""
