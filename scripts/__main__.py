"""Rewrites the generated files: two pages of the manual, the translations and the promises."""

from scripts import catalogue, reasons, reference, surface

catalogue.PATH.write_bytes(catalogue.compiled())
reasons.PATH.write_text(reasons.render(), encoding="utf-8")
reference.PATH.write_text(reference.render(), encoding="utf-8")
# Lines are only ever added: a promise that the source no longer keeps must go on failing its test.
lines = sorted(surface.promised() | surface.current())
surface.PATH.write_text("\n".join(lines) + "\n", encoding="utf-8")
