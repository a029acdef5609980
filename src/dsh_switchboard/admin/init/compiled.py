"""Proposes the commands for a Go module and for a Rust package.

Both keep downloaded packages in the home directory, so each command is told a folder in the copy.
"""

from pathlib import Path

from dsh_switchboard.admin.init.proposal import TEMP, Proposal


def propose_go(folder: Path) -> Proposal | None:
    if not (folder / "go.mod").is_file():
        return None
    # Without -modcacherw, the downloaded folders are read-only and the copy cannot be removed.
    export = f'export GOPATH="$PWD/.gopath" GOCACHE="{TEMP}/go" GOFLAGS=-modcacherw'
    # The two are one check, so that they share what was compiled in its temp directory.
    check = f"{export} && go vet ./... && go test ./..."
    return Proposal("Go", [export, "go mod download"], [check])


def propose_rust(folder: Path) -> Proposal | None:
    if not (folder / "Cargo.toml").is_file():
        return None
    cargo = 'CARGO_HOME="$PWD/.cargo-home" cargo'
    return Proposal("Rust", [f"{cargo} fetch"], [f"{cargo} test --workspace"])
