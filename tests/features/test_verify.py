"""verify_claim."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_switchboard.host.agents import Confinement
from dsh_switchboard.services.checks.verification import Claim, files, run
from tests.support.repositories import Repository


@pytest.fixture
async def session(world):
    return await world.session(project="我的 项目")


@pytest.fixture
def workspace(session):
    return Path(session.state.cwd)


def find_text(session, target, path):
    return session.call("verify_claim", type="text-in-file", target=target, path=path)


def find_commit(session, sha, **more):
    return session.call("verify_claim", type="git-commit", target=sha, **more)


async def test_text_is_found_in_a_crlf_file_with_a_mark(session, workspace):
    report = workspace / "周 报.md"
    report.write_bytes("\ufeffSummary 总结\r\nother\r\nSummary, Summary ✅\r\n".encode())

    assert await find_text(session, "Summary", "周 报.md") == {
        "ok": True,
        "verified": True,
        "type": "text-in-file",
        "target": "Summary",
        "cwd": str(workspace),
        "evidence": "1: Summary 总结\n3: Summary, Summary ✅",
        "path": str(report),
        "hitCount": 2,
    }


async def test_a_false_claim_and_a_failed_check_have_different_reasons(session, workspace):
    (workspace / "report.md").write_text("Draft")
    os.mkfifo(workspace / "pipe")

    absent = await find_text(session, "Summary", "report.md")
    missing = await session.call("verify_claim", type="file", target="report.md/gone")
    failed = [await find_text(session, "Summary", path) for path in (".", "pipe", "x" * 300)]

    assert (absent["reason"], absent["note"]) == ("claim-false", "no line contains the target")
    assert (missing["reason"], missing["note"]) == ("claim-false", "ENOENT: file does not exist")
    assert {each["reason"] for each in failed} == {"check-failed"}
    assert not any(each["ok"] or each["verified"] for each in (absent, missing, *failed))


async def test_a_file_is_described(session, workspace):
    (workspace / "子 目录").mkdir()
    path = workspace / "子 目录" / "a b.bin"
    path.write_bytes(b"\x00\xff\x01")
    os.utime(path, (0, 86400))

    receipt = await session.call("verify_claim", type="FILE", target=" a b.bin ", cwd="子 目录")

    assert receipt["evidence"] == f"path={path}\nsize=3\nmtime=1970-01-02T00:00:00.000Z\ntype=file"


async def test_binary_files_are_searched_and_a_miss_names_the_encoding(session, workspace):
    (workspace / "a.bin").write_bytes(b"\x00\xff\x1b" * 500 + b"needle\x00")
    (workspace / "gbk.txt").write_bytes("总结".encode("gbk"))

    found = await find_text(session, "needle", "a.bin")

    assert found["evidence"] == "1: " + "\ufffd" * 40 + "needle\ufffd"
    assert "not UTF-8" in (await find_text(session, "总结", "gbk.txt"))["note"]


async def test_a_file_over_the_limit_is_refused(session, workspace):
    with (workspace / "huge").open("wb") as sparse:
        sparse.truncate(2**30 + 1)

    assert (await find_text(session, "x", "huge"))["reason"] == "too-large"


@given(
    lines=st.lists(st.text("ab中", max_size=6).map(lambda text: text.replace("中", "中" * 90))),
    target=st.text("ab中", min_size=1, max_size=3),
    chunk=st.integers(1, 40),
)
async def test_streaming_agrees_with_reading_the_whole_file(tmp_path, lines, target, chunk):
    (tmp_path / "text").write_bytes("\r\n".join(lines).encode())
    hits = [number for number, line in enumerate(lines, 1) if target in line]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CHUNK_CHARACTERS", chunk)
        verdict = await run(str(tmp_path), Claim(type="text-in-file", target=target, path="text"))

    assert verdict.hit_count == len(hits)
    if hits:
        shown = [line.split(": ") for line in verdict.evidence.split("\n")]
        assert [int(number) for number, _ in shown] == hits[:10]
        assert all(target in excerpt for _, excerpt in shown)


async def test_no_path_leaves_the_workspace(world, session, workspace):
    outside = world.root / "我的 项目2"
    outside.mkdir()
    (outside / "note").write_text("private")
    (workspace / "link").symlink_to(outside)
    (workspace / "dangling").symlink_to(outside / "absent")
    (workspace / "loop").symlink_to("loop")
    paths = ["../我的 项目2/note", str(outside / "note"), "link/note", "dangling"]

    receipts = [await find_commit(session, "abcdef0", cwd=cwd) for cwd in ("..", "link")]
    for path in [*paths, "loop/../link/note"]:
        receipts.append(await find_text(session, "private", path))
        receipts.append(await session.call("verify_claim", type="file", target=path))

    assert {receipt["reason"] for receipt in receipts} == {"outside-workspace"}


async def test_a_link_within_the_workspace_is_followed(session, workspace):
    (workspace / "real").write_text("here")
    (workspace / "link").symlink_to("real")

    assert (await find_text(session, "here", "link"))["path"] == str(workspace / "real")


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ({"type": "file", "target": " "}, "target: is blank"),
        ({"type": "git-commit", "target": "HEAD"}, "7 to 64"),
        ({"type": "git-commit", "target": "abcdef"}, "7 to 64"),
        ({"type": "text-in-file", "target": "x"}, "path is required"),
        ({"type": "text-in-file", "target": "x\ny", "path": "a"}, "one line"),
        ({"type": "url", "target": "x"}, "type:"),
    ],
)
async def test_a_claim_that_cannot_be_checked_is_refused(session, claim, cause):
    receipt = await session.call("verify_claim", **claim)

    assert (receipt["reason"], receipt["verified"]) == ("invalid-argument", False)
    assert cause in receipt["error"]


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
async def test_commits_are_told_from_everything_else(session, workspace, hash_name):
    repository = Repository(workspace, f"--object-format={hash_name}")
    sha = repository.commit("修复 the build\n\nBody", {"a": "text"})
    repository.git("branch", "abcdef0")

    for spelling in (sha, sha[:7].upper()):
        evidence = (await find_commit(session, spelling))["evidence"]
        assert evidence.startswith(f"{sha} 修复 the build\n作者 <author@example.com> 20")
    blob = await find_commit(session, repository.git("rev-parse", "HEAD:a"))
    assert blob["note"] == "git object exists but is not a commit: blob"
    for invented in ("abcdef0", "1" * 40, (sha + "0" * 24)[:63] + ("1" if sha[-1] == "0" else "0")):
        assert (await find_commit(session, invented))["reason"] == "claim-false"


async def test_a_members_claim_is_checked_in_its_copy_and_never_in_the_checkout(
    world, session, workspace
):
    copy = workspace / "copy"
    (copy / "deep").mkdir(parents=True)
    for folder in (workspace, copy):
        (folder / "notes").write_text("text")
    own = Confinement(root=str(copy), directory=str(copy), readable=[], hidden=[str(workspace)])
    world.dsh.agents.confinements[session.id] = own

    assert (await find_text(session, "text", "notes"))["reason"] == "outside-workspace"
    await session.move_to(copy / "deep")
    assert (await find_text(session, "text", "../notes"))["verified"]


async def test_an_empty_repository_differs_from_none(session, workspace):
    none = await find_commit(session, "abcdef0")
    Repository(workspace)
    empty = await find_commit(session, "abcdef0")

    assert (none["reason"], empty["reason"]) == ("check-failed", "claim-false")
    assert "not a git repository" in none["error"]


async def test_no_program_from_the_repositorys_config_runs(world, session):
    repository = Repository(world.root / "我的 项目" / "clone")
    sha = repository.commit("First", {"a": "text"})
    marker = world.root / "ran"
    program = f"'{repository.marker_program(marker)}'"
    for key in ("core.fsmonitor", "core.pager", "gpg.program", "remote.origin.uploadpack"):
        repository.git("config", key, program)
    repository.git("config", "remote.origin.url", str(repository.path))
    repository.git("config", "remote.origin.promisor", "true")

    assert (await find_commit(session, sha, cwd="clone"))["verified"]
    assert (await find_commit(session, "1" * 40, cwd="clone"))["reason"] == "claim-false"
    assert not marker.exists()

    repository.git("cat-file", "-t", "1" * 40, check=False)
    assert marker.exists(), "plain git would have run it"
