"""Usage: ADDRESS. Answers each message with its reverse, on port 80."""

import asyncio
import sys

import websockets


async def reverse(peer):
    async for message in peer:
        await peer.send(message[::-1])


async def main():
    async with websockets.serve(reverse, sys.argv[1], 80):
        print("ready", flush=True)
        await asyncio.Future()


asyncio.run(main())
