"""The sidecar: the Python process that the shim starts beside each dsh.

`rpc` carries calls between the two, over standard input and output. `server` answers the shim's.
"""
