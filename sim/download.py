"""A program that installs conda-forge packages: `download.py find|install PREFIX SPEC...`.

It runs apart from treegate, so that it can be timed out and needs no event loop of the caller's.
"""

import asyncio
import os
import re
import shutil
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

# A network that drops packets must not keep the user waiting to learn what to install.
_ANSWER_SECONDS = 20


async def download(step: str, prefix: Path, specs: list[str]) -> None:
    scratch = prefix / "download"
    gateway = Gateway(cache_dir=scratch / "index")
    solving = solve(["conda-forge"], specs, gateway, virtual_packages=VirtualPackage.detect())
    records = await asyncio.wait_for(solving, _ANSWER_SECONDS)
    if step == "install":
        await install(records, prefix, cache_dir=scratch / "packages", show_progress=False)
        shutil.rmtree(scratch)


if __name__ == "__main__":
    try:
        asyncio.run(download(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
        status = 0
    except Exception as error:  # rattler's errors share no base class
        cause = str(error).rpartition("Caused by:")[2]
        print(
            " ".join(re.sub(r"https?://[^\s)]+", "conda-forge", cause).split()) or "no answer",
            flush=True,
        )
        status = 1
    os._exit(status)  # rattler's threads can crash or hold up an orderly shutdown
