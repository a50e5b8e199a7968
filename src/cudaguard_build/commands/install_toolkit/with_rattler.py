"""A script that creates a conda environment with py-rattler: with_rattler.py CHANNEL PREFIX SPEC..."""

import asyncio
import importlib
import os
import sys


async def create(channel: str, prefix: str, *specifications: str) -> None:
    rattler = importlib.import_module("rattler")
    records = await rattler.solve([channel], specifications, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(create(*sys.argv[1:]))
    except Exception as error:  # its exceptions share no base class
        print(error, file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # its threads can crash an interpreter that is shutting down
