"""A person reads their own language. Models, programs, the store and the forge get English."""

import ast
import json
import re

import pytest
from rich.cells import cell_len

from dsh_switchboard.admin.forges import report, report_text
from dsh_switchboard.admin.runs import hosting, preview, result, result_text
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import speaking
from dsh_switchboard.entrypoints import board
from dsh_switchboard.entrypoints.cli import authority
from dsh_switchboard.services.mail import envelope, queue
from dsh_switchboard.services.plans import issues
from scripts.messages import SOURCE
from tests.support.teams import task

CHINESE = re.compile("[一-鿿]")

pytestmark = pytest.mark.sqlite_only("The language is the same on either database")


@pytest.fixture
def zh(cli):
    cli.environment["DSH_SWITCHBOARD_LANGUAGE"] = "zh"
    return cli


async def test_a_refusal_is_chinese_and_names_the_command_to_use(world, zh):
    await world.session(domain="shop:docs")
    other = await world.session()

    assert "没有团队 'nope'" in zh.run("team", "show", "nope").stderr
    assert "请用 `switchboard status` 查找" in zh.run("send", "nobody", "hello").stderr
    assert "使用 --force" in zh.run("domain", "claim", "docs", other.id).stderr
    assert "应为数字加单位" in zh.run("cost", "--since", "soon").stderr


async def test_an_approval_is_chinese_and_its_json_and_audit_entry_are_english(world, zh):
    caller = await world.session()
    receipt = await caller.call("set_model", provider="scripted", model="deepseek-pro")

    assert re.search("摘要.*等待中.*deepseek-pro", zh.ok("approvals"), re.DOTALL)
    assert zh.ok("status").startswith("1 个审批等待处理")
    assert not CHINESE.search(zh.ok("approvals", "--json") + zh.ok("status", "--json"))
    assert "已允许" in zh.ok("approve", receipt["approvalId"])
    assert not CHINESE.search(zh.ok("audit", "--json"))


async def test_the_persons_commands_leave_mail_and_history_in_english(world, team, zh):
    crew = await team("a", [task("a"), task("a")])

    said = [zh.ok("team", "budget", crew.id, "5000"), zh.ok("task", "cancel", crew.id, "t2")]
    said += [zh.ok("task", "show", crew.id, "t2"), zh.ok("team", "show", crew.id)]
    await crew.schedule()

    assert all(map(CHINESE.search, said))
    mail = await world.store.read(queue.recent, 50)
    with speaking("zh"):
        letters = [envelope.wrap(each, each.created_at + 3_600_000) for each in mail]
    stored = zh.ok("audit", "--json") + zh.ok("task", "show", crew.id, "t2", "--json")
    assert letters and not CHINESE.search("".join(letters) + stored)


async def test_a_runs_preview_is_chinese_and_aligned_and_its_order_is_english(world, fake_run):
    with speaking("zh"):
        start = await fake_run.decide("One", "Two", checks=["true", "ls"])
        shown = preview.of_run(world.hub.settings, start)

    assert "2 个任务待做。\n每个顶层复选框是一个任务。" in shown
    terms = shown.rpartition("\n\n")[2].splitlines()
    assert {cell_len(re.match(r"(\S+:)? +", line)[0]) for line in terms} == {10}
    assert not CHINESE.search(start.order.as_json())


async def test_a_runs_report_is_chinese_and_its_pull_request_is_english(world, fake_run):
    await fake_run.launch("One", checks=["true"])
    await fake_run.do("t1", {"one.txt": "1"})
    await fake_run.end_as_done()

    with speaking("zh"):
        found = await world.store.read(result.read, fake_run.id)
        for_the_person = result_text.headline(found)
        to_publish = await world.store.read(report.read, fake_run.id)
        for_the_forge = report_text.for_pull_request(to_publish, 65_000)

    assert CHINESE.search(for_the_person)
    assert not CHINESE.search(for_the_forge)


async def test_a_runs_own_dsh_refuses_in_the_language_of_the_command(world, fake_run, monkeypatch):
    async def cannot_confine():
        return False

    start = await fake_run.decide("One")
    monkeypatch.setattr(world.hub.host.commands, "can_confine", cannot_confine)

    with pytest.raises(Refusal, match="代理需要 dsh 的沙箱"):
        await hosting.start(world.hub, start.order.model_copy(update={"language": "zh"}))


def test_a_run_of_many_issues_has_an_english_name():
    with speaking("zh"):
        plan = issues.plan_of([issues.task(number, "Fix it", "") for number in range(1, 7)])

    assert plan.title == "Issues 1, 2, 3, 4 and 2 more"


def test_a_run_whose_words_go_into_a_jobs_summary_speaks_english(monkeypatch, tmp_path):
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(tmp_path))
    monkeypatch.setenv("DSH_SWITCHBOARD_LANGUAGE", "zh")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    assert authority.language_of_a_run() == "zh"

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    assert authority.language_of_a_run() == "en"


@pytest.mark.parametrize("action", ["send", "withdraw", "pause"])
async def test_a_refusal_on_the_board_is_chinese_and_names_no_tool(world, action):
    press = {"action": action, "key": "nobody", "scope": "session", "text": "Hello"}
    request = {"method": "POST", "query": {"lang": "zh"}, "body": json.dumps(press)}

    said = (await board.respond(world.hub, request))["body"]

    assert re.fullmatch("没有[^。]*'nobody'[^。]*。", said)


def untranslated(message, function):
    """Yield the literal words of a message that are outside `_()`, also those in its variables."""
    match message:
        case ast.Call(func=ast.Name("_")):
            return
        case ast.Constant(str(text)) if re.search("[A-Za-z] [A-Za-z]", text):
            yield text
        case ast.Name(name):
            for node in ast.walk(function):
                match node:
                    case ast.Assign([ast.Name(target)]) | ast.AugAssign(ast.Name(target)):
                        if target == name:
                            yield from untranslated(node.value, ast.Pass())
    for part in ast.iter_child_nodes(message):
        yield from untranslated(part, function)


def untranslated_refusals_in(function):
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Name("Refusal" | "OutcomeUnknown"), [_, message]):
                yield from untranslated(message, function)
            case ast.Call(ast.Attribute(attr="BadParameter"), [message]):
                yield from untranslated(message, function)


def test_every_refusal_of_the_persons_commands_is_translated():
    paths = [*SOURCE.glob("admin/**/*.py"), *SOURCE.glob("entrypoints/cli/*.py")]
    paths.remove(SOURCE / "entrypoints/cli/sandboxed.py")  # Only an agent's shell gets these.

    found = [
        (path.name, text)
        for path in paths
        for function in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for text in untranslated_refusals_in(function)
    ]

    assert found == []
