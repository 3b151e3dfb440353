"""A provider in a process of its own that answers at once: python -m tests.bench.provider PEM"""

import asyncio
import ssl
import sys

from aiohttp import web

from tests.bench.workload import REPLIES, catalog
from tests.support.wire import api_of


async def answer(request):
    if request.method == "GET":
        return web.json_response(catalog())
    while await request.content.readany():
        pass
    if request.path.startswith("/down/"):
        return web.json_response({"error": {"message": "Slow down."}}, status=429)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for event in REPLIES[api_of(request.path), request.headers.get("x-reply", "short")].events:
        await response.write(event)
    return response


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[1])
    loop = asyncio.get_running_loop()
    server = await loop.create_server(web.Server(answer), "127.0.0.1", 0, ssl=tls)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
