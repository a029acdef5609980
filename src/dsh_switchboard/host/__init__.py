"""The interface through which Python calls dsh, the host.

The interface is split by subject into facets. Each facet is a protocol in a module of this package,
and the shim implements it in the `.mjs` file of the same name.

A method raises `Refusal("api-unavailable")` if this dsh lacks a service that the method needs. Any
other error from dsh becomes a refusal with dsh's own code. An error with no code gets the reason
`host-error`, and is an `OutcomeUnknown` if the method is marked `@has_effect`.
"""
