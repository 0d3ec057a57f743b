"""Whole processes. This one is small, so a child's memory is its own."""

import os
import subprocess
import sys
from collections.abc import Callable


def run(folder: str, program: str, arguments: list[str]) -> Callable[[], list[float]]:
    """Its answer is the most bytes that the process held."""

    def work() -> list[float]:
        child = subprocess.Popen([program, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        return [usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)]

    return work
