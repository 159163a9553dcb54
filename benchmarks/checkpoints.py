"""Times the conversion of a large checkpoint beside safetensors' own load and save.

Each conversion runs in a process of its own: `python -m benchmarks.checkpoints`.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import arguments, tables
from benchmarks.comparisons import Comparison, Cost

ARRAYS, GOAL = 16, 0.5
MOST_COPIES = 4  # of the checkpoint in memory at once, counting the system's cache of its files
PEER = "safetensors"
EXTENSIONS = ("safetensors", "pt", "npz", "msgpack", "orbax")


def _touch_memory(size: int) -> None:
    """Uses this many bytes once, in another process.

    A virtual machine may hand its idle memory back to its host. Getting it again takes longer than
    a conversion, and would fall on whichever contender came after a pause.
    """
    subprocess.run([sys.executable, "-c", f"import numpy; numpy.ones({size}, 'u1')"], check=True)


def _job(name: str, source: str, destination: str, megabytes: str) -> None:
    """Runs in a process of its own, and prints its seconds and its peak above the imports."""
    import safetensors.numpy

    from xgnn.cli import main

    if ".pt" in destination:
        import torch  # noqa: F401
    if ".orbax" in source + destination:
        import orbax.checkpoint  # noqa: F401
    _touch_memory(MOST_COPIES * int(megabytes) * 10**6)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    if name == PEER:
        safetensors.numpy.save_file(safetensors.numpy.load_file(source), destination)
    elif main(["convert", source, destination]):
        sys.exit(1)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"time": seconds, "memory": (peak - before) * 1024}))


def _write(megabytes: str, path: str) -> None:
    from xgnn import checkpoint

    rng, count = np.random.default_rng(0), int(megabytes) * 10**6 // 4 // ARRAYS
    checkpoint.save({f"w{i}": rng.random(count, np.float32) for i in range(ARRAYS)}, path)


def _apart(function: str, *arguments: str) -> str:
    """A child starts from its parent's peak, so this process must stay small."""
    code = f"import benchmarks.checkpoints as c; c.{function}(*{arguments!r})"
    return subprocess.run(
        [sys.executable, "-c", code], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def comparisons(megabytes: int, parent: Path | None) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        source, back = f"{folder}/source.safetensors", f"{folder}/back.safetensors"
        _apart("_write", str(megabytes), source)

        def cost(who: str, source: str, destination: str) -> Cost:
            printed = _apart("_job", who, source, destination, str(megabytes))
            Path(back).unlink(missing_ok=True)
            return json.loads(printed.splitlines()[-1])

        for extension in EXTENSIONS:
            (place := Path(folder) / extension).mkdir()
            other, theirs = f"{place}/other.{extension}", cost(PEER, source, back)
            works = {f"To `.{extension}`": (source, other), f"From `.{extension}`": (other, back)}
            for work, files in [*works.items()][: 1 if extension == "safetensors" else 2]:
                costs = {"xgnn": cost("xgnn", *files), PEER: theirs}
                yield Comparison.of("checkpoints", work, costs, goals={"time": GOAL})
            shutil.rmtree(place)


def main(argv: list[str]) -> int:
    parser = arguments.parser("checkpoints", __doc__)
    parser.add_argument("--megabytes", type=arguments.count, default=1000, help="default: 1000")
    parser.add_argument("--folder", type=Path, help="for the files (default: a temporary one)")
    args = parser.parse_args(argv)
    return tables.show(comparisons(args.megabytes, args.folder))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
