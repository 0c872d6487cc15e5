"""The sweep's baseline, run as a program: asks for numbered URLs with aiohttp, and does nothing with the replies.

Arguments: the URLs' prefix, the first number, how many, and how many at once. It prints its seconds and the bytes read.
"""

import asyncio
import sys
import time

import aiohttp
import uvloop


async def main(prefix: str, first: int, count: int, at_once: int) -> None:
    numbers = iter(range(first, first + count))

    async def keep_asking() -> int:
        read = 0
        for number in numbers:
            async with http.get(f"{prefix}{number}") as reply:
                read += len(await reply.read())
        return read

    async with aiohttp.ClientSession(raise_for_status=True) as http:
        began = time.perf_counter()
        read = await asyncio.gather(*(keep_asking() for _ in range(at_once)))
        print(time.perf_counter() - began, sum(read))


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], *map(int, sys.argv[2:])))
