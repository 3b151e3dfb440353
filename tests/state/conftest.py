import pytest

from tests.support.in_process import gates_on


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def gates(home, provider, caplog):
    async with gates_on(home, provider) as gates:
        yield gates
    assert not [it for it in caplog.get_records("call") if it.exc_info]
