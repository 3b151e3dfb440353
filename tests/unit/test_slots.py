import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, strategies as st

from opencode_reeve.config.fallback import Limits
from opencode_reeve.crew.slots import Slots
from opencode_reeve.state.store import Store


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from(["p/a", "q/b"])), max_size=12),
    st.randoms(),
)
def test_any_tree_of_children_finishes_within_its_limits(specs, random):
    """A child starts its own children once it runs, and ends after them."""
    with TemporaryDirectory() as home:
        store = Store(Path(home))
        try:
            asyncio.run(run_tree(store, specs, random))
        finally:
            store.close()


async def run_tree(store, specs, random):
    slots = Slots(store, lambda: Limits(default=1, providers={"q": 2}))
    parents = {str(n): str(up % n) if up < 7 and n else None for n, (up, _) in enumerate(specs)}
    asked, left = {}, set(parents)

    def running():
        return {it for it in left & asked.keys() if asked[it] is None or asked[it].is_set()}

    while left:
        startable = [it for it in sorted(left - asked.keys()) if parents[it] in (None, *running())]
        working = sorted(it for it in running() if it not in map(parents.get, left))
        assert len(working) <= 3
        assert startable or working, "a deadlock"
        chosen = random.choice(startable + working)
        if chosen in working:
            left.remove(chosen)
            slots.free(chosen)
            await slots.admit()
        else:
            asked[chosen] = await slots.request(chosen, parents[chosen], specs[int(chosen)][1])
