"""Switchboard. Every module of this package is internal; there is no public Python API."""

__all__ = ["__version__"]
__version__ = "0.1.0"
