"""The blocks of ports that members and commands may listen on."""

# Each member and each running command gets a block of ports, so that their servers do not clash.
PORTS_EACH = 20
# This range and the commands' own lie below the ports that Linux hands out by itself.
MEMBERS_PORTS = range(20_000, 30_000, PORTS_EACH)


def ports_from(first_port: int) -> str:
    """Return the block of ports that starts at a port, as a range such as "20000-20019"."""
    return f"{first_port}-{first_port + PORTS_EACH - 1}"
