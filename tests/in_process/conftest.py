"""Each test has a new home and gates of its own, in its own process."""

import pytest


@pytest.fixture
def gate(in_process_gate):
    """One running gate, for a test with a blocking client."""
    return in_process_gate.start()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def gates(unstarted_gates):
    """For an async test, which starts as many gates as it needs."""
    yield unstarted_gates
    await unstarted_gates.stop_all()
