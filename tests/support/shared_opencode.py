"""Long-lived opencode servers that many tests share, each test in a directory of its own.

A session there costs a third of a start. A test that is about a start, or that needs its own
variables or home folder, uses `User` or `Opencode.run` instead.
"""

import json
from contextlib import ExitStack
from functools import cached_property

from .client import NO_COOLDOWN
from .mitmdump import wait_for
from .user import MODEL, write_file

_RELOADED = "the new settings are in effect"


class Servers:
    """One server with Reeve and one without, each started at its first use.

    The first is `reeve run serve`, unless it is given a `gate` to reach by the gate's variables.
    """

    def __init__(self, user, gate=None):
        self.user, self._gate, self._stack = user, gate, ExitStack()
        self._settings = NO_COOLDOWN  # so that no test meets another's
        self._settings_file = user.set_chains(**self._settings)
        user.opencode.skip_install(user.home)
        user.write("~/.config/opencode/opencode.json", {"snapshot": False})

    @cached_property
    def plain(self):
        return self._stack.enter_context(self.user.serving(with_reeve=False))

    @cached_property
    def with_reeve(self):
        if self._gate is None:
            return self._stack.enter_context(self.user.serving())
        self._stack.callback(self._gate.stop)
        variables = self._gate.start().variables
        return self._stack.enter_context(self.user.serving(with_reeve=False, **variables))

    @property
    def log(self):
        return self._gate.output if self._gate and self._gate.process else self.user.log

    def configure(self, settings):
        """Returns once the running gate has taken them up."""
        if (settings := settings | NO_COOLDOWN) == self._settings:
            return
        wait_for(lambda: self._gate or "the gate is up" in self.log, lambda: self.log)
        reloads, self._settings = self.log.count(_RELOADED), settings
        write_file(self._settings_file.with_suffix(".draft"), settings).replace(self._settings_file)
        wait_for(lambda: self.log.count(_RELOADED) > reloads, lambda: f"a reload:\n{self.log}")

    def close(self):
        self._stack.close()


class SharedUser:
    """One test's use of the servers. Its rows, tasks and log leave out those of earlier tests."""

    def __init__(self, servers, project, provider):
        self.opencode, self.project = servers.user.opencode, project
        self._servers, self._provider = servers, provider
        self._settings, self._used = {}, set()
        self._rows_before, self._log_before = len(servers.user.rows()), len(servers.log)

    def write(self, path, content):
        return write_file(self.project / path, content)

    def set_chains(self, **settings):
        self._settings = settings

    def server(self, *, with_reeve=True):
        server = self._servers.with_reeve if with_reeve else self._servers.plain
        if with_reeve:
            self._servers.configure(self._settings)
        self._used.add(server)
        return server

    def ask(self, prompt="Go.", model=MODEL, **options):
        """Returns once each request that reached the provider has its row."""
        unrecorded = self._unrecorded_requests()
        output = self._run(self.server(), prompt, model, **options)
        wait_for(lambda: self._unrecorded_requests() <= unrecorded, lambda: f"rows:\n{self.log}")
        return output

    def ask_plainly(self, prompt="Go.", model=MODEL, **options):
        return self._run(self.server(with_reeve=False), prompt, model, **options)

    def rows(self, count=0):
        def found():
            return self._servers.user.rows()[self._rows_before :]

        wait_for(lambda: len(found()) >= count, lambda: f"{count} rows: {found()}\n{self.log}")
        return found()

    def ended_tasks(self, count):
        """The subagents in ledger.json, oldest first, once that many have ended."""

        file = self._servers.user.home / ".reeve" / "ledger.json"
        sessions = {row["session"] for row in self.rows()}

        def found():
            tasks = json.loads(file.read_bytes())["tasks"] if file.exists() else []
            return [task for task in reversed(tasks) if task["parentSessionID"] in sessions]

        wait_for(lambda: sum(bool(task["endedAt"]) for task in found()) >= count, found)
        return found()

    @property
    def log(self):
        return self._servers.log[self._log_before :]

    def close(self):
        for server in self._used:
            server.unload(self.project)

    def _run(self, server, prompt, model, *, may_stop=False, **options):
        output = server.run(self.project, prompt, model, **options)
        assert may_stop or "All done." in output, output + self.log
        return output

    def _unrecorded_requests(self):
        requests = sum(bool(seen.api) for seen in self._provider.seen)
        return requests - sum(row["provider"] != "reeve" for row in self.rows())
