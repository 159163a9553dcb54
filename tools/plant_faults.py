"""Plants one fault at a time in a copy of the checkout, and fails unless CI's tests catch each.

Arguments choose faults by a part of their names. The copy is kept in build/planted.
"""

import filecmp
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from typing import NamedTuple

from environments import ROOT, output

COPY = ROOT / "build" / "planted"
SITE = COPY / "build" / "site"


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    tests: str  # where to look first; -k narrows the cases that CI runs, and never adds one


FAULTS = [
    Fault(
        "kernel: a long row loses a chunk",
        "xgnn/kernels/softmax.cu",
        "sum = sum + later;",
        "sum = later;",
        "tests/ops/test_operators.py -k softmax",
    ),
    Fault(
        "CUDA: a barrier is missing",
        "xgnn/kernels/cuda/sort.h",
        "__syncthreads();\n  atomicAdd(&in_all",
        "atomicAdd(&in_all",
        "tests/kernels/test_graph_building.py -k sort",
    ),
    Fault(
        "derivative: the tangent of a product",
        "xgnn/core/primitives/fold.py",
        'self.product_of_others(xp) * tangents["edge"]',
        'tangents["edge"]',
        "tests/torch_bridge -k aggregate-mul",
    ),
    Fault(
        "portable form: softmax divides by zero",
        "xgnn/core/primitives/softmax.py",
        "xp.where(total == 0, 1, total)",
        "total",
        "tests/ops/test_numerics.py -k softmax",
    ),
    Fault(
        "option: negative_slope is ignored",
        "xgnn/layers/conv/heads.py",
        "negative_slope=self.negative_slope",
        "negative_slope=0.2",
        "tests/layers/test_layers.py -k negative_slope",
    ),
    Fault(
        "padding: a user's function sees rows of zeros",
        "xgnn/ops/padding.py",
        "is_padded = index == -1",
        "is_padded = index == -3",
        "tests/layers/test_layers.py -k padding",
    ),
    Fault(
        "host: NNX drops running statistics",
        "xgnn/flax/modules.py",
        "getattr(module, name)[...] = value",
        "pass",
        "tests/layers/test_layers.py -k 'flax and norm'",
    ),
    Fault(
        "jit.trace: a size is frozen",
        "xgnn/ops/batches.py",
        "place = xp.arange(index, index.shape[0])",
        "place = xp.arange(index, len(index))",
        "tests/ops/test_graph_utilities.py -k trace",
    ),
    Fault(
        "torch.compile: one layer breaks the graph",
        "xgnn/layers/conv/lg_conv.py",
        "        return ops.",
        "        print(end='')\n        return ops.",
        "tests/hosts/test_tracing_table.py -k LGConv",
    ),
    Fault(
        "fusing: a node without edges reaches a gradient",
        "xgnn/messages/hoisting.py",
        "return xp.where(is_used[:, None], x, xp.cast(row, x.dtype))",
        "return x",
        "tests/messages/test_random_programs.py",
    ),
    Fault(
        "fusing: the last block counts edges twice",
        "xgnn/messages/execution.py",
        ">= number * size - start",
        ">= 0",
        "tests/messages/test_random_programs.py",
    ),
]


def copy_checkout() -> None:
    """Only what differs is written, so that a later run builds only what changed."""
    listed = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    for old in COPY.rglob("*.py"):
        if not old.is_relative_to(COPY / "build"):
            old.unlink()
    for name in listed:
        new = COPY / name
        if not new.exists() or not filecmp.cmp(ROOT / name, new, shallow=False):
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, new)


def install() -> None:
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--upgrade"
    options = "-Cbuild-dir=build/dev", "-Ccmake.define.XGNN_EMULATOR=ON"
    variables = {"XGNN_CUDA": "OFF", "CCACHE_BASEDIR": str(COPY)}
    output(*pip, "--target", SITE, *options, ".", cwd=COPY, **variables)


def first_failure(tests: str) -> str | None:
    """-S keeps the editable install of the checkout out, and -P the copy's bare source folder."""
    variables = {
        "PYTHONPATH": os.pathsep.join([str(SITE), sysconfig.get_path("purelib")]),
        "XGNN_DATA": os.environ.get("XGNN_DATA", str(ROOT.parent / "shared" / "data")),
    }
    command = [sys.executable, "-SP", "-m", "pytest", "-qx", "-rf", *shlex.split(tests)]
    done = subprocess.run(
        command, cwd=COPY, env=os.environ | variables, capture_output=True, text=True
    )
    failed = re.findall(r"^FAILED (.*)", done.stdout, re.M)
    if done.returncode and not failed:
        sys.exit(done.stdout + done.stderr)
    return failed[0] if failed else None


def main(*words: str) -> bool:
    copy_checkout()
    missed = False
    for fault in FAULTS:
        if words and not any(word in fault.name for word in words):
            continue
        path = COPY / fault.file
        source = path.read_text()
        if source.count(fault.right) != 1:
            sys.exit(f"{fault.file} does not hold {fault.right!r} once; update {__file__}")
        path.write_text(source.replace(fault.right, fault.wrong))
        try:
            install()
            failure = first_failure(fault.tests)
        finally:
            path.write_text(source)
        print(f"{fault.name}: {f'caught by {failure}' if failure else 'MISSED'}", flush=True)
        missed |= failure is None
    return missed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
