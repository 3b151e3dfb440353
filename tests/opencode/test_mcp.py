"""`reeve mcp`, driven by the SDK's own client, with real opencode."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager, suppress

import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.opencode.agent import NEEDLE, follows
from tests.support.mitmdump import REEVE, wait_for
from tests.support.opencode import MODELS
from tests.support.provider import HANG, ScriptedResponse, error, says
from tests.support.wire import CHAT

MODEL, SMALL = (f"deepseek/{name}" for name in MODELS[CHAT][1:])


class Assistant:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result
        return result.content[0].text

    async def start(self, task, **more):
        return (await self.call("opencode", task=task, **more))["taskId"]

    async def result(self, task_id):
        return await self.call("opencode_result", taskId=task_id, wait=40)

    async def do(self, task, **more):
        return await self.result(await self.start(task, **more))


@asynccontextmanager
async def connected(env, project, *arguments):
    server = StdioServerParameters(
        command=REEVE[0], args=[*REEVE[1:], "mcp", *arguments], env=env, cwd=project
    )
    async with Client(server) as client:
        yield Assistant(client)


@pytest.fixture
def anyio_backend():
    return "asyncio"


pytestmark = pytest.mark.anyio


@pytest.fixture
def gate(new_gate):
    """Never started, since the command has its own. It reads and writes the home's files."""
    return new_gate()


@pytest.fixture
def connect(user, project):
    return lambda *arguments: connected(user.env, project, "-m", MODEL, *arguments)


def configure(home, **settings):
    file = home / ".config" / "opencode-mcp" / "config.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(settings))


def started_in(home, word):
    """This test's processes that have `word` in their command. The shared servers are not its."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if word in process.cmdline() and process.environ().get("HOME") == str(home):
                found.append(process)
    return found


async def until(condition):
    await asyncio.to_thread(wait_for, condition, "a condition")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_parallel_tasks_of_each_agent(
    opencode, connect, gate, home, provider, project, tmp_path
):
    other = tmp_path.resolve() / "other"
    other.mkdir()
    write = ("write", opencode.path_argument(other / "new.txt") | {"content": "x"})
    prompt = 'Write $(touch pwned) `it`; "now" é'
    provider.script(
        None,
        lambda seen: follows(write if seen.history.texts[0].startswith(prompt) else NEEDLE)(seen),
    )
    configure(home, pool={"maxConcurrent": 2}, defaults={"agent": "explore"})

    async with connect() as assistant:
        ids = [
            await assistant.start(
                prompt, agent="build", directory=str(other), outputGuidance="Be brief."
            ),
            await assistant.start("/raven off", agent="plan"),
            await assistant.start("Look.", sessionTitle="Looking"),
        ]
        health = await assistant.call("opencode_health")
        results = [await assistant.result(task_id) for task_id in ids]
        listed = await assistant.call("opencode_sessions", status="all", limit=2)
        servers = started_in(home, "serve")

    assert health["pool"] == {"running": 2, "queued": 1, "maxConcurrent": 2}
    assert [(result["status"], result["answer"]) for result in results] == [
        ("completed", "All done.")
    ] * 3
    built = results[0]
    assert (built["filesChanged"], built["models"]) == ([str(other / "new.txt")], [MODEL])
    assert built["costUsd"] == pytest.approx(0.00016)
    assert any("Be brief." in seen.history.texts[0] for seen in provider.seen)
    assert (listed["total"], len(listed["sessions"])) == (3, 2)
    agents = {row["session"]: row["agent"] for row in gate.rows()}
    assert [agents[result["sessionId"]] for result in results] == ["build", "plan", "explore"]
    tasks = gate.tasks(lambda tasks: all(task["endedAt"] for task in tasks))
    assert {task["mcpTaskID"]: task["state"] for task in tasks} == dict.fromkeys(ids, "completed")
    assert not list(tmp_path.rglob("pwned"))
    await until(lambda: all(map(is_gone, servers)))


async def test_permission_and_question_wait_for_the_client(opencode, connect, provider, project):
    (project / "opencode.json").write_text('{"permission": {"bash": "ask"}}')
    options = [{"label": colour, "description": colour} for colour in ("Red", "Blue")]
    question = (
        "question",
        {"questions": [{"question": "Which colour?", "header": "Colour", "options": options}]},
    )
    touches = [
        (opencode.shell_tool, {"command": f"touch {name}"}) for name in ("allowed", "refused")
    ]
    parent = follows(touches[0], opencode.dispatch("general", "Go."), question)
    provider.script(
        None,
        lambda seen: (
            follows(touches[1]) if "x-opencode-parent-session-id" in seen.headers else parent
        )(seen),
    )

    async with connect() as assistant:
        task = await assistant.start("Work.")
        asked = await assistant.result(task)
        assert (asked["status"], "touch allowed" in asked["question"]) == ("input_required", True)
        assert '"once"' in await assistant.error(
            "opencode_respond", taskId=task, response="yes, if it is safe"
        )
        assert not (project / "allowed").exists()
        for response, following in (
            ("once", "touch refused"),
            ("reject", "Which colour? (Red | Blue)"),
        ):
            await assistant.call("opencode_respond", taskId=task, response=response)
            assert following in (await assistant.result(task))["question"]
        await assistant.call("opencode_respond", taskId=task, response="blue")
        assert (await assistant.result(task))["status"] == "completed"

    assert [(project / name).exists() for name in ("allowed", "refused")] == [True, False]
    assert "Blue" in provider.seen[-1].history.results[-1]


async def test_cancel_timeout_and_a_killed_opencode(opencode, connect, home, provider):
    configure(home, pool={"timeoutSeconds": 12})
    provider.script(
        None,
        ScriptedResponse([HANG]),
        follows((opencode.shell_tool, {"command": "sleep 61.5"})),
        says("Back."),
        ScriptedResponse([HANG]),
    )

    async with connect() as assistant:
        task = await assistant.start("Hang.")
        await until(lambda: provider.seen)
        assert "asks nothing" in await assistant.error(
            "opencode_respond", taskId=task, response="Hi"
        )
        assert (await assistant.call("opencode_cancel", taskId=task))["status"] == "cancelled"
        assert await asyncio.to_thread(provider.seen[0].hung_up.wait, 10)
        assert "already ended" in await assistant.error("opencode_cancel", taskId=task)

        task = await assistant.start("Sleep.")
        await until(lambda: started_in(home, "61.5"))
        sleepers = started_in(home, "61.5")
        await asyncio.sleep(1)
        started_in(home, "serve")[-1].kill()
        assert "opencode stopped" in (await assistant.result(task))["error"]
        await until(lambda: all(map(is_gone, sleepers)))

        await assistant.call("opencode_respond", taskId=task, response="Go on.")
        assert (await assistant.result(task))["answer"] == "Back."
        assert "timed out after 12 s" in (await assistant.do("Hang."))["error"]


async def test_tasks_outlast_a_killed_server_which_leaves_no_process(connect, gate, home, provider):
    provider.script(None, says("Kept."), ScriptedResponse([HANG]))
    async with connect() as assistant:
        done, cut = (await assistant.do("One."))["taskId"], await assistant.start("Two.")
        await until(lambda: len(provider.seen) == 2)
        servers = started_in(home, "serve")
        started_in(home, "mcp")[0].kill()
        await until(lambda: all(map(is_gone, servers)))

    async with connect() as assistant:
        assert (await assistant.result(done))["answer"] == "Kept."
        assert (await assistant.result(cut))["error"].startswith("interrupted")
    assert gate.tasks(lambda tasks: tasks[-1]["endedAt"])[-1]["state"] in ("stopped", "cancelled")


async def test_fallback_model_and_the_gates_limits_apply(connect, user, provider):
    provider.script(None, error(429))
    provider.script("deepseek-flash", says("From the fallback."))

    async with connect("-f", SMALL) as assistant:
        for model in (MODEL, "nobody/nothing"):
            result = await assistant.do("Hi.", model=model)
            assert (result["answer"], result["models"]) == ("From the fallback.", [SMALL])
        user.set_chains(limits={"daily_usd": 0.00001})
        await until(lambda: "the new settings are in effect" in user.log)
        assert "limits.daily_usd" in (await assistant.do("Hi."))["error"]


async def test_raven_seek_reports_progress_and_cannot_write(opencode, connect, provider, project):
    provider.script(
        "deepseek-flash", follows([NEEDLE, (opencode.shell_tool, {"command": "touch made"})])
    )
    progress = []

    async def note(done, total, message):
        progress.append(message)

    async with connect() as assistant:
        result = await assistant.client.call_tool(
            "raven_seek", {"query": "Where?"}, progress_callback=note
        )

    assert (result.structured_content["answer"], result.structured_content["models"]) == (
        "All done.",
        [SMALL],
    )
    assert "the @needle is here" in provider.seen[-1].history.results[0]
    assert progress
    assert not (project / "made").exists()


@pytest.mark.parametrize("version", ["v2"])
async def test_bad_input_gets_a_tool_error_and_the_server_stays_up(opencode, home, project):
    env = opencode.environment(home, project)

    async with connected(env, project) as assistant:
        tools = (await assistant.client.list_tools()).tools
        assert all(tool.annotations and tool.output_schema for tool in tools)
        assert len(tools) == 9
        for tool, arguments, words in (
            ("opencode", {"task": "x"}, "reeve mcp --setup"),
            ("opencode", {"task": "x", "model": "gpt"}, "provider/model"),
            ("opencode", {"task": "x" * 100_001}, "100000 characters"),
            ("opencode", {"task": "x", "model": MODEL, "directory": "src"}, "absolute path"),
            ("opencode_result", {"taskId": "../../etc"}, "No task has the id"),
            ("opencode_cancel", {"taskId": "task-" + "0" * 24}, "No task has the id"),
        ):
            assert words in await assistant.error(tool, **arguments)
        recent = home / ".local" / "state" / "opencode" / "model.json"
        recent.parent.mkdir(parents=True, exist_ok=True)
        recent.write_text('{"recent": [{"providerID": "p", "modelID": "m"}]}')
        assert (await assistant.call("opencode_health"))["config"]["primaryModel"] == "p/m"
        assert "SUBCOMMANDS" in (await assistant.client.call_tool("Help")).content[0].text
    async with connected(env | {"REEVE_OPENCODE": "absent"}, project, "-m", MODEL) as assistant:
        assert "absent is not on PATH" in await assistant.error("opencode", task="x")
        assert (await assistant.client.call_tool("ping", {"prompt": "Hi"})).content[0].text == "Hi"


def test_wizard_writes_the_config_and_prints_the_lines(opencode, home, project):
    configure(home, pool={"maxConcurrent": 2})
    env, typed = opencode.environment(home, project), f"deepseek/nothing\n{MODEL}\n1\nplan\n"

    said = subprocess.check_output([*REEVE, "mcp", "--setup"], input=typed, env=env, text=True)

    saved = json.loads((home / ".config" / "opencode-mcp" / "config.json").read_text())
    first = said.split()[1]
    assert saved == {
        "pool": {"maxConcurrent": 2},
        "model": MODEL,
        "fallbackModel": first,
        "defaults": {"agent": "plan"},
    }
    assert "claude mcp add opencode -- " in said
    assert json.loads(said[said.rindex('{\n  "mcpServers"') :])["mcpServers"]["opencode"][
        "args"
    ] == ["mcp"]
