"""Usage: LIBRARY FROM TO. Gets one URL, and puts what it got at the other.

Each library is imported only when it is used: together they take a second to load.
"""

import sys


def with_urllib(source, target):
    import ssl
    from urllib.request import Request, urlopen
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    body = urlopen(source, context=strict).read()
    urlopen(Request(target, body, method="PUT"), context=strict).read()


def with_requests(source, target):
    import requests
    with requests.Session() as session:
        session.put(target, session.get(source).content).raise_for_status()


def with_httpx(source, target):
    import httpx
    with httpx.Client() as client:
        client.put(target, content=client.get(source).content).raise_for_status()


def with_aiohttp(source, target, **options):
    import asyncio
    import aiohttp

    async def copy():
        async with aiohttp.ClientSession(raise_for_status=True, **options) as session:
            body = await (await session.get(source)).read()
            await (await session.put(target, data=body)).read()

    asyncio.run(copy())


def with_aiohttp_trust_env(source, target):
    with_aiohttp(source, target, trust_env=True)


globals()[f"with_{sys.argv[1]}"](*sys.argv[2:])
