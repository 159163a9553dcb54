"""Times the conversion of a large checkpoint beside safetensors' own load and save.

Usage: python -m benchmarks.checkpoints [MEGABYTES] [FOLDER]
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

REPEATS, ARRAYS = 3, 16
OWN, SYNCED = "safetensors' own", "safetensors' own, with fsync"
EXTENSIONS = ("safetensors", "pt", "npz", "msgpack", "orbax")


def _job(name: str, source: str, destination: str) -> None:
    """Runs in a process of its own, and prints its seconds and its peak above the imports."""
    import safetensors.numpy

    from xgnn.cli import main

    if ".pt" in destination:
        import torch  # noqa: F401
    if ".orbax" in source + destination:
        import orbax.checkpoint  # noqa: F401
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    if name in (OWN, SYNCED):
        safetensors.numpy.save_file(safetensors.numpy.load_file(source), destination)
        with open(destination, "rb") as file:
            os.fsync(file.fileno()) if name == SYNCED else None
    elif main(["convert", source, destination]):
        sys.exit(1)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([seconds, (peak - before) * 1024 / 1e9]))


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


def main(megabytes: str = "1000", parent: str | None = None) -> None:
    with tempfile.TemporaryDirectory(dir=parent) as name:
        source, back = f"{name}/source.safetensors", f"{name}/back.safetensors"
        _apart("_write", megabytes, source)
        jobs = [(OWN, source, back), (SYNCED, source, back)]
        for extension in EXTENSIONS:
            jobs.append((f"to {extension}", source, f"{name}/other.{extension}"))
            if extension != "safetensors":
                jobs.append((f"from {extension}", f"{name}/other.{extension}", back))
        runs: dict[str, list[list[float]]] = {job[0]: [] for job in jobs}
        for _ in range(REPEATS):
            for job in jobs:
                runs[job[0]].append(json.loads(_apart("_job", *job).splitlines()[-1]))
                Path(back).unlink(missing_ok=True)
            subprocess.run(["rm", "-r", *Path(name).glob("other.*")], check=True)
    seconds = {job: statistics.median(run[0] for run in found) for job, found in runs.items()}
    print("| Conversion | Seconds | To safetensors' own | To that with fsync | Peak, GB |")
    print("|---" * 5 + "|")
    for job, found in runs.items():
        ratios = " | ".join(f"{seconds[job] / seconds[peer]:.1f}x" for peer in (OWN, SYNCED))
        print(f"| {job} | {seconds[job]:.2f} | {ratios} | {max(run[1] for run in found):.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
