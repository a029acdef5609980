"""Which sessions exist and which process holds each. A hint: dsh's session lock decides."""
