"""Under any fault the client gets one model's whole answer or an error, and the ledger stays true.

REEVE_FAULT_REQUESTS=2000 makes the long run.
"""

import json
import os
import random
import re
import shutil
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest

from opencode_reeve.dialects import DIALECTS
from opencode_reeve.jsonio import as_object
from tests.support import ledgers
from tests.support.mitmdump import REEVE, SCRIPT, bare_environment, wait_for
from tests.support.provider import RESET, ScriptedResponse, error, says
from tests.support.wire import APIS, CHAT, session_headers

REQUESTS = int(os.environ.get("REEVE_FAULT_REQUESTS", "300"))
ANSWER = re.compile(rf"<(asked|{'|'.join(api.name for api in APIS)}) (\d+)>")
linux_only = pytest.mark.skipif(not psutil.LINUX, reason="sets another process's limits")


def faulty(seen):
    number = int(seen.history.texts[0])
    dice, calls = random.Random(f"{number} {seen.model}"), [("read", {"path": "é"})] * (number % 3)
    text = f"<{seen.model} {number}>" * 5
    body = (
        seen.api.stream(text, calls).body
        if seen.stream
        else json.dumps(seen.api.document(text, calls)).encode()
    )
    head, rest = body[: (at := dice.randrange(len(body)))], body[at:]
    whole_events = head[: head.rfind(b"\n\n") + 2] if b"\n\n" in head else b""
    return dice.choice(
        [
            *[ScriptedResponse([head, 0.002, rest])] * 6,
            error(
                dice.choice([400, 401, 404, 429, 500, 529]),
                f"No, {seen.headers[seen.api.key_header]}",
            ),
            ScriptedResponse([RESET]),
            ScriptedResponse([head, 0.002, RESET]),
            ScriptedResponse([head]),
            ScriptedResponse([head, 0.6, RESET]),
            ScriptedResponse([head, b"\n\ndata: {]\xff\n\n", rest]),
            ScriptedResponse([whole_events, seen.api.error_event()]),
        ]
    )


def settings(provider, turn):
    entries = {
        api.name: {"base_url": provider.url, "path": api.config_path, "key": "sk-spare-secret"}
        for api in APIS
    }
    targets = random.Random(turn).sample([f"{api.name}/{api.name}" for api in APIS], 3)
    policy = {"cooldown_seconds": 0.01 + turn / 1e6} | dict.fromkeys(
        ("stream_idle_ms", "first_output_ms"), 400
    )
    entries["main"] = {"base_url": f"{provider.url}/main"}
    return {
        "providers": entries,
        "chains": {"c": targets},
        "chain_for_model": {"*": "c"},
        "policy": policy,
    }


def ask(http, provider, number):
    """How the request went, from the client's side."""
    dice = random.Random(number)
    api, stream, habit = (
        dice.choice(APIS),
        dice.random() < 0.8,
        dice.choice([*"nnnnnn", "hangs up", "slow"]),
    )
    headers = {"x-opencode-session-id": str(number), api.key_header: "sk-client-secret"}
    url, body = (
        f"{provider.url}/main{api.path('asked', stream)}",
        api.request("asked", stream, text=str(number)),
    )
    received, is_whole = b"", False
    with (
        suppress(httpx.RemoteProtocolError, httpx.ReadError),
        http.stream("POST", url, json=body, headers=headers) as response,
    ):
        for chunk in response.iter_raw(97 if habit == "slow" else None):
            received += chunk
            if habit == "hangs up":
                return habit
            time.sleep(0.002 * (habit == "slow"))
        is_whole = response.is_success
    reader = DIALECTS[api.name].read_response(received)
    assert b"spare-secret" not in received
    assert len(dict(ANSWER.findall(reader.text))) <= 1, f"a splice in {number}: {received}"
    if not is_whole or reader.error or reader.unparsed:
        return "error"
    assert reader.finished, f"{number} ended with no word of why: {received}"
    (model, answered), *_ = ANSWER.findall(reader.text)
    assert (reader.text, int(answered)) == (f"<{model} {number}>" * 5, number)
    assert [call.whole().arguments for call in reader.calls] == [{"path": "é"}] * (number % 3)
    return "first" if model == "asked" else "fallback"


def test_seeded_run(new_gate, home, provider, tmp_path):
    script = shutil.copy(SCRIPT, tmp_path / "reeve.py")
    gate, done = new_gate(upstream=False, script=script), threading.Event()
    gate.configure(settings(provider, 0))
    provider.script(None, faulty)

    def meddle():
        turn = 0
        while not done.wait(0.7):
            draft = gate.config_file.with_suffix(".draft")
            draft.write_text(
                json.dumps(settings(provider, turn := turn + 1))[: -1 if turn % 3 == 0 else None]
            )
            draft.replace(gate.config_file)
            if turn % 6 == 1:
                script.touch()

    with gate.start().client() as http, ThreadPoolExecutor(9) as pool:
        pool.submit(meddle)
        try:
            outcomes = list(pool.map(lambda number: ask(http, provider, number), range(REQUESTS)))
        finally:
            done.set()
    gate.stop()

    assert (
        min(Counter(outcomes)[outcome] for outcome in ("first", "fallback", "error", "hangs up"))
        > REQUESTS / 50
    )
    assert gate.output.count("Loading script") > 1, "the script was never reloaded"
    assert "Traceback" not in gate.output
    rows = gate.rows()
    seen = Counter((request.history.texts[0], request.model) for request in provider.seen)
    written = Counter((row["session"], row["model"]) for row in rows)
    assert (seen - written, max(written.values())) == (Counter(), 1)
    assert len({(row["req"], row["n"]) for row in rows}) == len(rows)
    last = {int(row["session"]): row["status"] for row in rows}
    assert {last[n] for n, outcome in enumerate(outcomes) if outcome in ("first", "fallback")} == {
        "ok"
    }
    files = [
        *(file for file in (home / ".reeve").rglob("*") if file.is_file()),
        home / "mitmdump.log",
    ]
    assert [file.name for file in files if b"-secret" in file.read_bytes()] == []


def post(http, provider, session):
    headers = session_headers(session, "root")
    return http.post(
        provider.url + CHAT.config_path, json=CHAT.request("m"), headers=headers
    ).raise_for_status()


def test_two_gates_on_one_home_of_which_one_is_killed(new_gate, home, provider):
    provider.script(None, says("Hi"))
    gates = [new_gate(upstream=False).start() for _ in range(2)]

    def load(gate):
        with gate.client() as http, suppress(httpx.TransportError):
            for number in range(150):
                post(http, provider, f"{gate.url} {number}")
                if gate is gates[0] and number == 99:  # only the last may die with the gate
                    gate.settle().tasks(lambda tasks: f"{gate.url} 99" in str(tasks))
                if gate is gates[0] and number == 100:
                    gate.process.kill()

    with ThreadPoolExecutor() as pool:
        list(pool.map(load, gates))
    wait_for(
        lambda: sum(row["session"].startswith(gates[1].url) for row in gates[1].rows()) == 150,
        "rows",
    )
    with gates[1].ledger.open("ab") as file:
        file.write(b'{"v": 1, "ts": "torn')
    with gates[1].client() as http:
        post(http, provider, "last")

    tasks = gates[1].settle().tasks(lambda tasks: tasks[-1]["taskID"] == "last")
    stats = json.loads(
        subprocess.check_output([*REEVE, "stats", "--json"], env=bare_environment(home))
    )
    assert (stats["torn_rows"], stats["total"]["attempts"] >= 250, len(tasks) >= 250) == (
        1,
        True,
        True,
    )
    assert "cannot use" not in gates[1].output


@linux_only
def test_full_disk_stops_no_traffic_and_loses_no_row(new_gate, provider):
    gate = new_gate(upstream=False)
    ledgers.write(gate.ledger, ledgers.busy(200, 1))
    process = psutil.Process(gate.start().process.pid)
    provider.script(None, says("Hi"))

    with gate.client() as http:
        process.rlimit(
            psutil.RLIMIT_FSIZE, (gate.ledger.stat().st_size + 700, psutil.RLIM_INFINITY)
        )
        for number in range(30):
            post(http, provider, str(number))
        gate.wait_for_output("cannot write")
        gate.wait_for_output("cannot use")
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        gate.wait_for_output("0 rows were lost")
        post(http, provider, "30")

    lines = gate.settle().ledger.read_text().splitlines()[200:]
    whole = filter(None, map(as_object, lines))
    assert [row["session"] for row in whole] == list(map(str, range(31)))


@linux_only
def test_input_past_each_limit_passes_within_a_cap_on_memory(new_gate, provider):
    gate = new_gate(upstream=False).start()
    psutil.Process(gate.process.pid).rlimit(psutil.RLIMIT_DATA, (2 << 30,) * 2)
    url, good = provider.url + CHAT.config_path, CHAT.stream("Hi").body
    event = b'data: {"choices": [{"delta": {"content": "%s"}}]}\n\n' % (b"x" * (70 << 20))
    deep = b'{"model": "m", "messages": ' + b"[" * 200_000 + b"]" * 200_000 + b"}"
    provider.script(
        None,
        ScriptedResponse([good]),
        ScriptedResponse([good]),
        ScriptedResponse([event, good]),
        ScriptedResponse([b"data: " + deep + b"\n\n", good]),
    )

    with gate.client(timeout=60) as http:
        responses = [
            http.post(url, content=content)
            for content in (deep, b" " * (129 << 20) + b'{"model": "m"}')
        ]
        responses += [http.post(url, json=CHAT.request("m")) for _ in range(2)]

    assert all(response.content.endswith(good) for response in responses)
    assert [row["detail"].split(",")[0] for row in gate.rows(4)] == ["unparsed request"] * 2 + [
        "unparsed response"
    ] * 2
