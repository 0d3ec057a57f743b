"""Takes the peers' turns for `cargo xtask bench`.

Each line of input is a JSON list: "module.function" and its arguments. The function prepares a piece of work, once.
Each line of output times that work, and gives its answer.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import cache

# `TURN` in the benchmark's own `race.rs`.
TURN_SECONDS = 0.3


@cache
def prepared(line: str) -> Callable[[], object]:
    name, *arguments = json.loads(line)
    module, function = name.split(".")
    return getattr(importlib.import_module(module), function)(*arguments)


def take_turn(work: Callable[[], object]) -> dict[str, object]:
    """Work may return a function, which makes its answer once the clock has stopped."""
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while time.perf_counter() < end:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median_high(times), "answer": answer() if callable(answer) else answer}


def main() -> None:
    # Libraries print what they like, so the replies get a stream of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(json.dumps(take_turn(prepared(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
