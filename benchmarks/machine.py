"""The hardware and the versions, for the report."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from benchmarks import memory, processes

_PACKAGES = "xgnn torch jax flax optax numpy scipy torch-geometric dgl jraph jraphx"


def describe(gpu: str | None) -> dict[str, str]:
    cpu, versions = platform.machine(), [f"Python {platform.python_version()}"]
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            cpu = model[1]
    for name in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    facts = {"CPU": f"{cpu}, {len(processes.cores())} cores", "GPU": gpu}
    if total := memory.total():
        facts["Memory"] = f"{total / 1e9:.0f} GB"
    facts["System"] = f"{platform.system()} {platform.machine()}"
    facts["Load average at the start"] = f"{os.getloadavg()[0]:.1f}"
    facts["Versions"] = ", ".join(versions)
    with suppress(OSError):
        command = ["git", "describe", "--always", "--dirty"]
        found = subprocess.run(command, cwd=processes.ROOT, capture_output=True, text=True)
        facts["Commit"] = found.stdout.strip()
    return {name: fact for name, fact in facts.items() if fact}
