"""The process that the shim starts: one for each dsh, talking JSON lines over stdio."""
