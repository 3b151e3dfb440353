"""What a failover costs, and what a translation costs."""

import asyncio
import time
from itertools import permutations
from statistics import median

from opencode_reeve.dialects import DIALECTS, Capabilities
from opencode_reeve.dialects.translation import translate
from opencode_reeve.jsonio import dumps, loads
from tests.bench.workload import FIRST_TOKEN, last_token, request_body
from tests.support.wire import APIS

SIZES = {"60 KB": (60_000, 0.3), "600 KB": (600_000, 0.15), "6 MB": (6_000_000, 0.06)}


async def report(bench, http, rounds):
    print("\n| request | no failure, ms | failover adds, same API | worst pair of APIs ", end="")
    print("| translation alone, worst pair |\n| --- |" + " ---: |" * 4)
    for name, (size, share) in SIZES.items():
        if not (count := round(rounds * share)):
            continue
        bodies = {api: request_body(api, size, bench.folder) for api in APIS}
        paths = ["v1", *(f"down/{api.name}/v1" for api in APIS)]
        times = {(api, path): [] for api in APIS for path in paths}
        for _ in range(count):
            for (api, path), taken in times.items():
                taken.append(await _first_token(bench, http, api, path, bodies[api]))
        plain = {api: median(times[api, "v1"]) for api in APIS}
        added = {
            (a, b): median(times[a, f"down/{b.name}/v1"]) - plain[a] for a in APIS for b in APIS
        }
        alone = max(_translation(*pair, bodies[pair[0]], count) for pair in permutations(APIS, 2))
        figures = median(plain.values()), max(added[api, api] for api in APIS), max(added.values())
        print(f"| {name} |", *(f"{it:.1f} |" for it in (*figures, alone)))


async def _first_token(bench, http, api, path, body):
    url = f"{bench.url}/{path}/{api.path('model').split('/', 2)[2]}"
    headers, received, first = {"x-opencode-session-id": f"ses_{api.name}_{path}"}, b"", None
    await asyncio.sleep(0.002)
    start = time.perf_counter()
    async with http.post(
        url, data=body, headers=headers, proxy=bench.gate.url, ssl=bench.tls
    ) as reply:
        async for chunk in reply.content.iter_any():
            received += chunk
            first = first or (FIRST_TOKEN in received and time.perf_counter())
    assert ("x-reeve-fallback" in reply.headers) == ("down" in path)
    assert last_token("short") in received
    return (first - start) * 1000


def _translation(source, target, body, count):
    """From one API's bytes to the other's."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        request = DIALECTS[source.name].request(loads(body), source.path("model"), body)
        dumps(
            translate(request, DIALECTS[target.name], Capabilities("model"), lambda call_id: None)
        )
        times.append((time.perf_counter() - start) * 1000)
    return median(times)
