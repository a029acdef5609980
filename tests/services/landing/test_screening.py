"""Screening stops protected paths, secrets, junk and large files, and not their look-alikes."""

import base64
import json
import random

import pytest

from dsh_switchboard.services.landing import opening
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.guard import screening
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.guard_rules import GuardRules
from tests.support.credentials import ALNUM, HEX, INNOCENT, generated_passwords, with_credentials
from tests.support.landing import DirectRunner
from tests.support.repositories import Repository


def some(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def private_key(seed):
    """Return a made-up key. As in real ones, its first line of base64 is always the same."""
    body = [some(64), *(some(64, seed=f"{seed} {line}") for line in range(3))]
    name = "PRIVATE KEY"
    return "\n".join([f"-----BEGIN {name}-----", *body, f"-----END {name}-----\n"])


def jwt(**claims):
    parts = (base64.urlsafe_b64encode(json.dumps(it).encode()) for it in ({"alg": "HS256"}, claims))
    return ".".join([*(it.decode().rstrip("=") for it in parts), some(43)])


class Project:
    def __init__(self, repository, branch):
        self.repository, self.commits = repository, Commits(BranchGit(branch, DirectRunner(), None))

    def commit(self, files):
        """Commit these files. None removes one."""
        for name, content in files.items():
            path = self.repository.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                self.repository.write(name, content)
        return self.repository.commit("Change", {})

    async def screen(self, files, request="", **rules):
        """Commit the files, and return what the screening says against that, or ""."""
        commit = self.commit(files)
        found = await screening.screen(
            self.commits, GuardRules(**rules), f"{commit}^", commit, request
        )
        self.has_secret = bool(found and found.has_secret)
        return found.text if found else ""

    async def with_secrets(self, files):
        """Return the names of the files in which a secret is found."""
        said = await self.screen(files)
        return [name for name in files if f" {name}, line " in said]


@pytest.fixture
async def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setattr(screening, "_FILES_NAMED", 1000)
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"price": "1\n"})
    branch, _notes = await opening.open_branch(
        DirectRunner(), repository.path, branch_id="b-1", title="Shop", machine="here"
    )
    return Project(repository, branch)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"db/1.sql": "drop"}, "db/1.sql"),
        ({"db/1.sql": None}, "db/1.sql"),
        ({"db/1.sql": None, "old/1.sql": "create"}, "db/1.sql"),
        ({"DB/2.sql": "alter"}, "DB/2.sql"),
        ({"switchboard.toml": "checks = []"}, "switchboard.toml"),
    ],
)
async def test_a_protected_path_may_not_be_changed(project, files, named):
    project.commit({"db/1.sql": "create"})

    said = await project.screen(files, protect=["/db/", "!switchboard.toml"])

    assert f"It changes {named}, which the person has protected" in said


async def test_a_path_that_only_resembles_a_protected_one_may_be_changed(project):
    files = {"db.py": "a", "src/db/x.py": "b", "db/README": "c", "docs/switchboard.toml": "d"}

    assert await project.screen(files, protect=["/db/", "!/db/README"]) == ""


async def test_credentials_are_stopped_in_settings_code_tests_and_manuals(project):
    github = f"ghp_{some(36)}"
    files = {f"conf/{number}.conf": it for number, it in enumerate(with_credentials(0).values())}
    files |= {
        ".env": f"DEBUG=1\r\n{generated_passwords(0, 1)[0]}\r\n",
        ".env.local": f"DB_PASSWORD='{some(9)}#%{some(8)}",
        "tests/.env": f"\ufeffDB_PASSWORD={some(20)}\n",
        "settings.py": f'DB_PASSWORD = "{some(20)}"\n',
        "chosen.py": 'password = "Falcon_1987"\n',
        "client.go": f'req.Header.Set("Authorization", "Bearer {some(40)}")\n',
        "maps.js": f"fetch('/geo?api_key={some(32, HEX)}&q=' + place)\n",
        "db.py": 'URL = "postgres://shop:winterberry@db.shop.io/shop"\n',
        "compose.yml": f"url: postgres://shop:{some(20)}@db/shop\n",
        "tests/test_github.py": f'TOKEN = "{github}"\n',
        "tests/test_model.py": f'client = Client("sk-{some(32, HEX)}")\n',
        "tests/pay.test.js": f"pay('sk_live_{some(24)}')\n",
        "tests/test_rows.py": f'KEY = "{jwt(iss="supabase", role="service_role")}"\n',
        "README.md": f"Run it with `GH={github}`.\n",
        "deploy/id_rsa": private_key(1),
        "account.json": json.dumps({"private_key": private_key(2)}),
        "app.min.js": f'{"a=b+c;" * 500}f("{github}")',
    }

    assert await project.with_secrets(files) == list(files)


async def test_the_place_of_a_secret_is_named_and_the_secret_is_not(project):
    project.commit({"settings.py": "A = 1\n\nB = 2\n"})

    said = await project.screen({"settings.py": f'A = 1\n\nB = 2\nTOKEN = "{some(24)}"\n'})

    assert "settings.py, line 4 (assigned credential)" in said
    assert (project.has_secret, some(24)[:6] in said) == (True, False)


async def test_what_only_resembles_a_secret_passes(project):
    files = {f"conf/{number}.conf": text for number, text in enumerate(INNOCENT)}
    files |= {
        "header.go": 'h.Set("Authorization", "Bearer "+c.apiToken)\nu := User{Password: &password}',
        "joined.js": 'get("/in?token="+encode(t0ken)+"&v=2"); const authKey = `auth:${newKey()}`;',
        "variable.py": "login(password=password_2024, token=oauth2_token_v2)",
        "errors.go": "Errors{FieldPassword: ErrMustBeSetAndNotTooLong}",
        "user.rb": 'self.token = "#{Time.now.to_i}-#{Random.hex(30)}"',
        "reads_keys.py": f'HEADING = "{private_key(0).splitlines()[0]}"',
        "compose.yml": "url: postgresql://shop:${DB_PASSWORD:?Not set}@db:5432/shop",
        "Makefile": "DB := postgres://postgres:postgres@localhost/shop_test",
        ".env.example": "URL=mysql://shop:put-a-long-one-here@db/shop\nADMIN_PASSWORD=admin123",
        ".github/workflows/ci.yml": "POSTGRES_PASSWORD: testpassword1\ntoken: ${{ github.token }}",
        "de.json": json.dumps({"api_token": "(Zugangs-)Token", "PW": "帕劳"}),
        "package.json": '{"next-auth": "^5.0.0-beta.25"}',
        "yarn.lock": f"js-tokens@^4.0.0:\n  integrity sha512-{some(86)}==",
        "seed.yml": f'password: "$2b$12${some(53)}"',
        "bundle.js": f'{"a=b+c;" * 100}t.password=e.x||n[r](i),o="token="+a[0]+b(c,1)+"&x";',
        "tests/test_login.py": f'login(password="{some(16)}", token="{jwt(sub="ann")}")',
        "tests/test_github.py": f'TOKEN = "ghp_{"0" * 36}"',
        "docs/api.md": f'curl -H "X-Api-Key: {some(32)}" https://shop.io/api',
        "form.html": "https://hooks.slack.com/services/T00000000/B00000000/" + "X" * 24,
        "logo.png": b"\x89PNG\0" + f"token={some(32)}".encode(),
    }

    assert await project.screen(files) == ""


async def test_a_secret_that_the_branch_has_may_move_but_not_be_replaced(project):
    project.repository.git("config", "grep.lineNumber", "true")
    pod = "- name: DB_PASSWORD\n  value: {}\n"
    project.commit(
        {
            "old.py": f'TOKEN = "{some(24)}"\n',
            "old.pem": private_key(1),
            "server.pem": private_key(2),
            "pod.yml": pod.format("<password>"),
        }
    )
    moved = {
        "old.py": None,
        "new.py": f"connect(token='{some(24)}')\n",
        "old.pem": None,
        "keys.json": json.dumps({"key": private_key(1)}),
    }
    replaced = {"server.pem": private_key(3), "pod.yml": pod.format(some(20))}

    assert await project.with_secrets(moved | replaced) == list(replaced)


@pytest.mark.parametrize(
    ("names", "folder"),
    [
        (["web/node_modules/a/index.js", "web/node_modules/a/node_modules/b"], "web/node_modules"),
        ([".venv/bin/python"], ".venv"),
        (["env/pyvenv.cfg", "env/bin/pip", "env/lib/site-packages/a.py"], "env"),
        (["环境/conda-meta/history"], "环境"),
        (["e2e/node_modules/.package-lock.json", "e2e/node_modules/a.js"], "e2e/node_modules"),
        ([f"tests/node_modules/{number}.js" for number in range(21)], "tests/node_modules"),
    ],
)
async def test_an_installation_is_stopped_and_named_once(project, names, folder):
    said = await project.screen({name: name for name in names})

    assert said.startswith(f"It adds {folder}, which is installed")
    assert not project.has_secret


async def test_a_link_in_place_of_an_installation_is_stopped(project):
    (project.repository.path / "node_modules").symlink_to("../node_modules")

    assert "It adds node_modules, which is installed" in await project.screen({})


async def test_what_only_resembles_an_installation_passes(project):
    project.commit({"action/node_modules/a/index.js": "1"})
    names = [
        "action/node_modules/b/index.js",
        "tests/fixtures/app/node_modules/a/package.json",
        "src/venv/create.py",
        "docs/node_modules.md",
        ".venv",
    ]

    assert await project.screen({name: name for name in names}) == ""


async def test_packages_that_the_branch_keeps_are_no_hiding_place(project):
    project.commit({"node_modules/a.js": "1"})

    assert await project.with_secrets({"node_modules/key": private_key(1)}) == ["node_modules/key"]


@pytest.mark.parametrize(
    ("extra_bytes", "task", "is_stopped"),
    [
        (0, "", False),
        (1, "Add the data", True),
        (1, "Add bigmodel.bin and model.bin.txt", True),
        (1, "Add data/Model.bin.", False),
        (1, "添加model.bin文件", False),
    ],
)
async def test_a_file_over_5_mib_must_be_named_by_the_task(project, extra_bytes, task, is_stopped):
    said = await project.screen({"data/model.bin": bytes(5 * 2**20 + extra_bytes)}, task)

    assert ("It adds data/model.bin, which is over 5 MiB" in said) == is_stopped


async def test_a_large_file_of_the_branch_may_move_or_grow_and_is_read_once_small(project):
    large = bytes(5 * 2**20 + 1)
    project.commit({"a.bin": large, "b.bin": large})

    assert await project.screen({"a.bin": None, "c.bin": large, "b.bin": large + b"1"}) == ""
    assert await project.with_secrets({"b.bin": private_key(1)}) == ["b.bin"]
