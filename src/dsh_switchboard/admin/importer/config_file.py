"""Adds imported settings to `config.toml`, and leaves the person's own as they are."""

import tomllib
from pathlib import Path

from dsh_switchboard.admin.importer.reading import Reader
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.language import _


def add_section(
    reader: Reader, config_file: Path, section: str, wanted: dict[str, str], *, dry_run: bool
) -> None:
    """Append a section to the file. If it has that section, only tell the person what to add.

    `wanted` has the section's keys, with their values in TOML.
    """
    text = config_file.read_text(encoding="utf-8-sig") if config_file.exists() else ""
    present = tomllib.loads(text).get(section)
    lines = [f"{key} = {value}" for key, value in wanted.items() if key not in (present or {})]
    if lines and present is not None:
        reader.notes.append(
            _(
                "Add to [{section}] in {path}: {lines}",
                section=section,
                path=config_file,
                lines="; ".join(lines),
            )
        )
    elif lines:
        reader.notes.append(
            _(
                "{verb} in {path}: {lines}",
                verb=_("Would set") if dry_run else _("Set"),
                path=config_file,
                lines="; ".join(lines),
            )
        )
        if not dry_run:
            # The strings were written as JSON, which allows the DEL character. TOML does not.
            lines = [line.replace("\x7f", "\\u007f") for line in lines]
            write_file(config_file, "\n".join([text, f"[{section}]", *lines, ""]).lstrip())
