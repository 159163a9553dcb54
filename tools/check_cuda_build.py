"""Builds the CUDA kernels for every architecture and inspects them. Needs no GPU.

Everything is read from the library itself, so a build with nothing to compile is checked as well.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import machine_code

ROOT = Path(__file__).resolve().parents[1]

# What docs/gpu.md promises, stated apart from the build so that a change there is noticed.
ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)
ONLY_IN_CUDA_12 = (50, 60, 70)
OLDEST_TO_DISASSEMBLE = 75
SHOWN = 90  # the architecture whose float32 loops are listed

# The kernels that memory limits, with the 128-bit loads that each loop over edges must have in
# flight; or 0 for a kernel that has such a load, but no such loop. Each pattern must match.
HALF, VECTORS = "B?Float16", r".*Lanes<float, [48], false>"
HOT_KERNELS = {
    rf"rows_kernel<SumRows<(float|{HALF}), (?!32>){VECTORS}": 4,  # 32 is kAnyForm
    rf"rows_kernel<Fold<(float|{HALF}), (?!32>){VECTORS}": 4,
    rf"rows_kernel<TwoPasses<Softmax(Gradient)?<float>{VECTORS}": 4,
    rf"rows_kernel<Attend<float{VECTORS}": 4,
    rf"rows_kernel<To(Sources|Targets)<float{VECTORS}": 2,
    rf"rows_kernel<(SumRows|Fold)<(float|{HALF}), 32>{VECTORS}": 1,
    rf"edges_kernel<WriteDots<float>{VECTORS}": 0,
    rf"edges_kernel<WriteEdges<float, false>{VECTORS}": 0,
}


class Kernel(NamedTuple):
    symbol: str
    name: str
    architecture: int
    registers: int
    local_bytes: int  # spilled registers, and arrays that did not fit in registers


def run(*command: str | Path, cwd: str | None = None) -> str:
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} was not found; `make cuda-check` installs the tools from PyPI")
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}{command[0]} failed with status {done.returncode}")
    return done.stdout


def build(source: Path, folder: Path, architectures: str, jobs: int) -> None:
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": run(sys.executable, "-m", "nanobind", "--cmake_dir").strip(),
        "XGNN_CUDA": "ON",
        "XGNN_CUDA_ARCHS": architectures,
        "XGNN_CUDA_ONLY": "ON",
    }
    run(
        "cmake", "-GNinja", "-S", source, "-B", folder, *[f"-D{k}={v}" for k, v in settings.items()]
    )
    run("cmake", "--build", folder, "--target", "xgnn_kernels", "--parallel", str(jobs))


def default_architectures(folder: Path) -> set[int]:
    cache = (folder / "CMakeCache.txt").read_text()
    nvcc = re.findall(r"^CMAKE_CUDA_COMPILER:\w+=(.*)$", cache, re.M)[0]
    release = tuple(map(int, re.findall(r"release (\d+)\.(\d+)", run(nvcc, "--version"))[0]))
    known = {number for number in ARCHITECTURES if number < 100 or release >= (12, 8)}
    return known | set(ONLY_IN_CUDA_12 if release < (13, 0) else ())


def kernels_in(library: Path) -> list[Kernel]:
    found = []
    for section in run("cuobjdump", "--dump-resource-usage", library).split("arch = sm_")[1:]:
        architecture = int(section.split()[0])
        usage = r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)"
        for symbol, registers, stack, local in re.findall(usage, section):
            found.append(Kernel(symbol, "", architecture, int(registers), int(stack) + int(local)))
    symbols = sorted({kernel.symbol for kernel in found})
    plain = run("c++filt", "--no-params", *symbols) if symbols else ""
    short = re.sub(r"xgnn::|gpu::|\(anonymous namespace\)::", "", plain)
    names = dict(zip(symbols, short.splitlines(), strict=True))
    return [kernel._replace(name=names[kernel.symbol]) for kernel in found]


def wrong_architectures(library: Path, kernels: list[Kernel], expected: set[int]) -> list[str]:
    problems = []
    if (built := {kernel.architecture for kernel in kernels}) != expected:
        problems.append(f"machine code is for {sorted(built)}; expected {sorted(expected)}")
    ptx = set(map(int, re.findall(r"sm_(\d+)\.ptx", run("cuobjdump", "--list-ptx", library))))
    if ptx != {min(expected)}:
        problems.append(f"PTX is for {sorted(ptx)}; expected {[min(expected)]}")
    return problems


def spills(kernels: list[Kernel]) -> list[str]:
    return [
        f"sm_{kernel.architecture}: {kernel.name} has {kernel.local_bytes} bytes in local memory"
        for kernel in kernels
        if kernel.local_bytes
    ]


def too_few_loads(kernel: Kernel, listing: str, wanted: int) -> list[str]:
    code, name = machine_code.instructions(listing), f"sm_{kernel.architecture}: {kernel.name}"
    if not any(instruction.is_wide_load for instruction in code):
        return [f"{name} has no 128-bit load"]
    loops = {
        len(body): machine_code.loads_in_flight(body) for body in machine_code.gather_loops(code)
    }
    found = min(loops.values(), default=0)
    if kernel.architecture == SHOWN and wanted == 4 and "16" not in kernel.name:
        length = max(loops, default=0)
        print(f"{name}: {kernel.registers} registers, {length} instructions in the loop")
    return [f"{name} has {found} in flight; expected {wanted}"] if found < wanted else []


def disassembled(library: Path, architecture: int, symbols: list[str]) -> dict[str, str]:
    """Whole cubins are listed, since `--function` starts the disassembler for each symbol."""
    functions = []
    with tempfile.TemporaryDirectory() as folder:
        run("cuobjdump", "--extract-elf", f".sm_{architecture}.", library.resolve(), cwd=folder)
        for cubin in Path(folder).iterdir():
            contents = cubin.read_bytes()
            if any(symbol.encode() in contents for symbol in symbols):
                functions += run("cuobjdump", "--dump-sass", cubin).split("Function : ")[1:]
    return {listing.split(maxsplit=1)[0]: listing for listing in functions}


def narrow_loads(library: Path, kernels: list[Kernel]) -> list[str]:
    problems, hot = [], {}
    for pattern, wanted in HOT_KERNELS.items():
        matches = [kernel for kernel in kernels if re.search(pattern, kernel.name)]
        hot |= dict.fromkeys(matches, wanted)
        if not matches:
            problems.append(f"no kernel matches {pattern}; update HOT_KERNELS")
    for architecture in sorted({kernel.architecture for kernel in hot}):
        if architecture < OLDEST_TO_DISASSEMBLE:
            print(f"sm_{architecture}: loads are unchecked, since nvdisasm 13 cannot read it")
            continue
        own = [kernel for kernel in hot if kernel.architecture == architecture]
        listings = disassembled(library, architecture, [kernel.symbol for kernel in own])
        for kernel in own:
            problems += too_few_loads(kernel, listings[kernel.symbol], hot[kernel])
    return problems


def shared_cuda(library: Path) -> list[str]:
    """The frameworks bring their own runtimes, so ours is neither needed nor offered."""
    needed = re.findall(r"\(NEEDED\).*\[(lib(?:cu|nv).*)\]", run("readelf", "--dynamic", library))
    symbols = re.findall(r" (_*cu(?:da)?[A-Z]\w+)", run("nm", "--dynamic", library))
    problems = [f"the library needs {name}" for name in needed]
    return problems + [f"the library imports or exports {name}" for name in symbols[:5]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--source", type=Path, default=ROOT, help="default: this checkout")
    add("--build", type=Path, default=ROOT / "build" / "cuda-check", help="the build folder")
    add("--built", action="store_true", help="inspect the build folder as it is")
    add("--archs", default="all", help="such as 80,90; default: all that this nvcc builds")
    add("--jobs", type=int, default=os.cpu_count(), help="default: one for each core")
    arguments = parser.parse_args()
    # cuobjdump looks for nvdisasm on PATH.
    tools = [sysconfig.get_path("scripts"), f"{sysconfig.get_path('purelib')}/nvidia/cu13/bin"]
    os.environ["PATH"] = os.pathsep.join([tools[0], os.environ["PATH"], tools[1]])

    if not arguments.built:
        print(f"Building the CUDA kernels in {arguments.build}", flush=True)
        build(arguments.source, arguments.build, arguments.archs, arguments.jobs)
    library = arguments.build / "xgnn" / "kernels" / "libxgnn_kernels.so"
    expected = set(map(int, re.findall(r"\d+", arguments.archs)))
    kernels = kernels_in(library)
    for architecture in sorted({kernel.architecture for kernel in kernels}):
        registers = [kernel.registers for kernel in kernels if kernel.architecture == architecture]
        print(f"sm_{architecture}: {len(registers)} kernels, at most {max(registers)} registers")
    checks = {
        "architectures": wrong_architectures(
            library, kernels, expected or default_architectures(arguments.build)
        ),
        "no register spills": spills(kernels),
        "128-bit loads in flight in the hot kernels": narrow_loads(library, kernels),
        "no shared CUDA library": shared_cuda(library),
    }
    for name, problems in checks.items():
        print(f"{'FAILED' if problems else 'ok':6} {name}", *problems, sep="\n         ")
    return int(any(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
