"""Proposes the commands for a Go module and for a Rust package."""

from pathlib import Path

from dsh_switchboard.admin.init.proposal import Proposal


def propose_go(folder: Path) -> Proposal | None:
    if not (folder / "go.mod").is_file():
        return None
    return Proposal("Go", ["go mod download"], ["go vet ./...", "go test ./..."])


def propose_rust(folder: Path) -> Proposal | None:
    if not (folder / "Cargo.toml").is_file():
        return None
    return Proposal("Rust", ["cargo fetch"], ["cargo test --workspace"])
