"""In real dsh: a repository with hooks, signing, a submodule and LFS, and a reviewer's sandbox."""

import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_isolation import given, report
from tests.dsh.test_teams import heard, is_member
from tests.support.code import write_files
from tests.support.repositories import Repository
from tests.support.runs import bash, doing, obey, reviewed_in, task_of
from tests.support.teams import task

pytestmark = pytest.mark.usefixtures("bubblewrap")

CREDENTIALS = (".ssh/id_ed25519", ".config/gh/hosts.yml", ".git-credentials", ".gnupg/key")


@pytest.fixture
def ssh_agent():
    """A socket that stands for the person's SSH agent, outside the sandbox's own /tmp."""
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        socket.socket(socket.AF_UNIX) as own,
    ):
        own.bind(f"{folder}/agent")
        yield Path(folder, "agent")


def test_a_run_lands_with_hooks_signing_a_submodule_and_lfs(runs, model, scratch, ssh_agent):
    shop, person = runs.shop, Repository(scratch / "library")
    person.commit("Start", {"code": "from the library\n"})
    shop.add_submodule(person, "library")
    shutil.rmtree(person.path)
    shop.git("lfs", "install", "--local")
    shop.git("lfs", "track", "*.bin")
    shop.commit("feat: add a picture", {"old.bin": "old picture\n"})
    shop.sign_with_ssh(key := scratch / "keys" / "signing")
    home = scratch / "person"
    for name in CREDENTIALS:
        shop.write(home / name, "PRIVATE")
    shop.write(home / ".gitconfig", '[http]\nextraHeader = "Authorization: PRIVATE"\n')
    del runs.environment["GIT_CONFIG_GLOBAL"]
    runs.environment |= {"HOME": str(home), "SSH_AUTH_SOCK": str(ssh_agent), "GH_PAT": "PRIVATE"}
    runs.environment |= {"GH_TOKEN": "PRIVATE", "XDG_CONFIG_HOME": str(home / ".config")}
    files = " ".join(str(home / name) for name in (*CREDENTIALS, ".gitconfig"))
    sees_no_secret = (
        f"if {{ env; cat {key} {files} || true; }} 2>&1 | grep PRIVATE || test -S {ssh_agent}"
        "; then echo Exposed; exit 1; fi"
    )
    shop.write_script(".git/hooks/pre-commit", f"{sees_no_secret}; sed -i s/untidy/tidy/ price")
    shop.write_script(".git/hooks/commit-msg", 'grep -q "^feat: " "$1"')
    work = f"{sees_no_secret}; cat library/code old.bin > new.bin; echo untidy > price"
    runs.write_plan(doing("Add a picture", f'{work}; touch "$npm_config_cache/by-agent"'))
    model.script(task_of, lambda r: obey(r) if r.inputs else "Commit message: feat: add another")
    setup = 'mkdir -p "$npm_config_cache"; cd "$npm_config_cache"; test -e a || date +%N > a'
    check = f"{sees_no_secret}; grep picture *.bin; grep library library/code; ! grep untidy price"

    done = runs.run("--usd", 1, "--setup", setup, "--check", check)

    assert (done.returncode, done.result["tasks"][0]["attempts"]) == (0, 1), done.said
    assert "Hooks:  pre-commit, commit-msg\nSigned: with the SSH key" in done.said
    assert '"feat: add a picture"' in model.requests()[0].text
    assert shop.git("log", "-1", "--format=%G? %s", "switchboard/shop") == "G feat: add another"
    shop.git("merge", "switchboard/shop")
    assert (shop.path / "new.bin").read_text() == "from the library\nold picture\n"
    assert (shop.path / "price").read_text() == "tidy\n"
    agents, trusted = sorted(scratch.glob("data/*/caches/*/*/npm"))
    assert (agents / "a").read_text() == (trusted / "a").read_text()
    assert (agents / "by-agent").exists() and not (trusted / "by-agent").exists()


def test_a_read_only_reviewer_runs_the_tests_and_can_write_nothing_else(dsh, model, scratch):
    shop = Repository(scratch / "shop")
    shop.commit("Start", {"price": "1\n"})
    tries = 'for each in "$(mktemp)" ../review/out "$UV_CACHE_DIR" out ../out'
    script = f'{tries}; do touch "$each" && echo -n y || echo -n n; done 2>/dev/null; echo .'

    def answer(request):
        if reviewed_in(request):
            verdict = ToolCall("team_review_task", taskId="t1", verdict="approve")
            return [bash(script), verdict] if request.inputs else None
        return given(request)[0] and [write_files({"price": "2\n"}), report("t1")]

    model.script(is_member, answer)
    captain = dsh.session(shop.path)
    members = [{"memberId": "a", "role": "developer", "prompt": "Work."}]
    members.append({"memberId": "b", "role": "reviewer", "prompt": "Look.", "sandbox": "read-only"})
    tasks = [task("a") | {"reviewer": "b"}]
    assert captain.call("team_create", name="T", members=members, tasks=tasks, isolate=True)["ok"]

    eventually(lambda: heard(captain, "holds t1."))
    eventually(lambda: any(r.results for r in model.requests(reviewed_in)))
    assert "yyynn." in str([each.results for each in model.requests(reviewed_in)])
