"""The panel, in a real browser."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import catalog
from tests.support.provider import HANG, ScriptedResponse, error, says
from tests.support.wire import CHAT, session_headers

MARKUP = "<img src=x onerror=alert(1)>"
FILE = """{
  // who is where
  "providers": {"acme": {"key": "sk-literal-secret"}},
  "chains": {
    "standard": [
      "acme/one", // the usual
      "acme/two"
    ]
  },
  "chain_for_model": {"acme/*": "standard"} // all of them
}"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("REEVE_REQUIRE_TOOLS") else pytest.skip)("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def gate(new_gate, home):
    gate = new_gate("--set", f"reeve_catalog={catalog.write(home)}")
    gate.config_file.write_text(FILE)
    gate.token = (gate.start().ledger.parent / "token").read_text()
    return gate


@pytest.fixture
def page(browser, gate):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "request", lambda request: request.url.startswith(gate.url) or faults.append(request.url)
    )
    page.goto(f"{gate.url}/#token={gate.token}")
    yield page
    assert (faults, page.locator("img").count()) == ([], 0)
    assert "secret" not in page.content()
    assert gate.token not in gate.output + page.url
    page.close()


def post(gate, model, session="ses_root", parent=None):
    headers = session_headers(session, parent)
    with gate.client() as http:
        http.post(
            "https://acme.example.test/v1/chat/completions",
            json=CHAT.request(model),
            headers=headers,
        )


def test_data_needs_the_token(browser, gate):
    page = browser.new_page()
    page.goto(gate.url)

    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(f"{gate.token}\n")

    expect(page.locator("#exchanges")).to_contain_text("Start opencode with `reeve run`")
    with gate.client(proxy=None) as http:
        names = ("feed", "settings", "receipt")
        assert [http.get(f"{gate.url}/reeve/{name}").status_code for name in names] == [401] * 3
    assert "/reeve/feed" not in gate.output
    page.close()


def test_exchanges_subagents_and_cooldowns_are_shown_live(page, gate, provider):
    go_on = threading.Event()
    provider.script(MARKUP, error(429))
    provider.script("one", ScriptedResponse([go_on, CHAT.stream("Hi").body]), says("Done."))
    asking = threading.Thread(target=post, args=(gate, MARKUP))
    asking.start()

    expect(page.locator("#exchanges")).to_contain_text(
        f"✗ acme/{MARKUP} 429 · rate limit● acme/one"
    )
    go_on.set()
    asking.join()
    post(gate, "one", "ses_nested", "ses_root")
    expect(page.locator("#totals")).to_contain_text(
        "$0.0008spent3attempts1errors60%", timeout=10_000
    )
    expect(page.get_by_role("img", name="Spend, at most")).to_be_visible()

    page.get_by_role("link", name="Sessions").press("Enter")
    expect(page.locator(".tree")).to_contain_text("$0.0008 ses_root")
    expect(page.locator(".tree li")).to_contain_text("completed subagent")

    page.get_by_role("link", name="Routing").press("Enter")
    page.get_by_role("button", name=f"Clear acme/{MARKUP}").press("Enter")
    expect(page.locator("#cooldowns")).to_contain_text("No cooldowns")
    page.get_by_role("button", name="Turn off").press("Enter")
    expect(page.get_by_role("button", name="Turn on")).to_be_focused()
    post(gate, MARKUP)
    assert provider.models_requested[-2:] == [MARKUP, "one"]


def test_all_gates_of_the_home_are_shown(page, gate, new_gate, provider, home):
    other = new_gate("--set", f"reeve_catalog={catalog.write(home)}", log="other.log").start()
    provider.script("limited", error(429))
    provider.script("one", ScriptedResponse([HANG]))
    gates, exchanges = page.locator("#gates tbody tr"), page.locator("#exchanges")

    with ThreadPoolExecutor() as pool:
        pool.submit(post, other, "limited")
        try:
            expect(exchanges).to_contain_text(f"● acme/one mitmdump, process {other.process.pid}")
            expect(gates).to_contain_text(["serves this page", f"{other.process.pid}1"])
            expect(page.locator("#cooldowns")).to_contain_text("acme/limited")
        finally:
            other.process.kill()

    expect(gates).to_have_count(1)
    expect(exchanges).not_to_contain_text("●")


def test_edit_is_checked_keeps_comments_and_yields_to_a_changed_file(page, gate):
    page.get_by_role("link", name="Settings").click()
    targets, cooldown, notice = (
        page.get_by_label("targets of standard"),
        page.get_by_label("cooldown_seconds"),
        page.locator("#notice"),
    )

    for field, typed, message, fixed in (
        (cooldown, "soon", "policy.cooldown_seconds: must be a valid number", "5"),
        (targets, "antropic/x", 'did you mean "anthropic"?', "acme/two\nacme/one\n@free"),
    ):
        field.fill(typed)
        cooldown.press("Enter")
        expect(notice).to_contain_text(message)
        assert gate.config_file.read_text() == FILE
        field.fill(fixed)
    cooldown.press("Enter")

    expect(notice).to_contain_text("Saved")
    saved = gate.config_file.read_text()
    assert '"acme/two",\n      "acme/one", // the usual\n      "@free"\n' in saved
    assert saved.endswith('"standard"}, // all of them\n  "policy": {"cooldown_seconds": 5}\n}')
    gate.config_file.write_text(saved + "\n// later")
    cooldown.press("Enter")
    expect(notice).to_contain_text("has changed since this page read it")


def test_light_and_dark(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Light / dark").press("Space")
    assert background() == light
