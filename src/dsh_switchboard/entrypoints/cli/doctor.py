"""`switchboard doctor`."""

import typer

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.text import printable
from dsh_switchboard.entrypoints.cli.shared import AsJson, as_person, print_json

commands = typer.Typer()

_FIXES = {
    "bad-config": "Correct the setting.",
    "store-unreadable": "Check its permissions, or run `switchboard db restore` with a backup.",
}


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the installation, and say how to fix what is wrong. Exits 1 on a problem."""
    from dsh_switchboard.core.settings import load_settings
    from dsh_switchboard.entrypoints.doctor import Finding, of_the_machine, of_the_store

    findings: list[Finding] = []
    try:
        findings += of_the_machine(load_settings())
        findings += as_person(
            lambda call: call.store.read(of_the_store, call.settings, call.store.dialect.location)
        )
    except SwitchboardError as error:
        area = "settings" if error.reason == "bad-config" else "store"
        fix = _FIXES.get(error.reason, "Put that right, and run this again.")
        findings.append(Finding(area, "problem", error.message, fix))
    if as_json:
        print_json([vars(each) for each in findings])
    else:
        for each in findings:
            fix = f"\n{'':18}Fix: {each.fix}" if each.fix else ""
            typer.echo(printable(f"{each.level:8}{each.id:10}{each.finding}{fix}"))
    if any(each.level == "problem" for each in findings):
        raise typer.Exit(1)
