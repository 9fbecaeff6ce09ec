"""A script run by one install's Python, which answers requests a line at a time."""

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Ask = Callable[..., Any]
SPINNING = 0.004  # Seconds, after which a side's threads have gone to sleep.


@contextmanager
def side(python: str, script: Path, environment: Mapping[str, str] | None = None) -> Iterator[Ask]:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-P", str(script)], env=environment, **pipes) as process:

        def ask(*request: Any) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask
