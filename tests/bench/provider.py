"""A provider in a process of its own that answers at once: python -m tests.bench.provider PEM"""

import asyncio
import ssl
import sys
import time

from aiohttp import web

from tests.bench.workload import PACED_EVENTS, REPLIES, catalog
from tests.support.wire import CHAT, api_of


async def answer(request):
    if request.method == "GET":
        return web.json_response(catalog())
    start = b""
    while chunk := await request.content.readany():
        start += chunk if len(start) < 4000 else b""
    if request.path.startswith("/down/"):
        return web.json_response({"error": {"message": "Slow down."}}, status=429)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    if b"Reply: paced." in start:
        await write_paced(response)
        return response
    for event in REPLIES[
        api_of(request.path), "burst" if b"Reply: burst." in start else "short"
    ].events:
        await response.write(event)
    return response


async def write_paced(response):
    stream, start = CHAT.stream("STAMP"), time.monotonic()
    for number in range(PACED_EVENTS):
        await asyncio.sleep(start + number / 50 - time.monotonic())
        await response.write(stream.output[0].replace(b"STAMP", b"at%.6fs" % time.monotonic()))
    await response.write(b"".join(stream.tail))


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[1])
    loop = asyncio.get_running_loop()
    server = await loop.create_server(
        web.Server(answer, access_log=None), "127.0.0.1", 0, ssl=tls, backlog=1024
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
