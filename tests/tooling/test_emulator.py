"""The CUDA emulator catches each planted fault, and runs each correct twin to the right values."""

import ctypes
import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import pytest
from support.cost import EmulatorCost

ROOT = Path(__file__).resolve().parents[2]
EMULATOR = ROOT / "tools" / "emulator"
COMPILER = os.environ.get("CXX", "c++")
SIZE = 256
BYTES = 4 * SIZE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulator reads ELF headers")


def same(i):
    return i


def neighbour(i):
    return i ^ 1


def rounded_to_even(i):
    return 2 * round(i / 2)


# case: (the correct twin's out[i], a pattern for the faulty twin's report)
CASES = {
    "missing_barrier": (lambda i: SIZE - 1 - i, "missing barrier.*shared memory"),
    "missing_barrier_before_reuse": (same, "race: .*shared memory"),
    "missing_syncwarp": (neighbour, "race: 4-byte read at shared memory.*this block"),
    "broken_syncwarp_chain": (same, "race: |missing barrier"),
    "missing_atomic": (lambda i: SIZE // 4 * (i < 4), "race: .*another block"),
    "missing_volatile": (same, "race: .*another block"),
    "conflicting_stores": (same, "race: .*another value"),
    "stray_write": (same, r"stray .*write at byte 1024 .*block \(2, 0, 0\) in stray_write_kernel"),
    "stray_read": (same, "stray access: 4-byte read at byte -4 of an allocation of 1024 bytes"),
    "stray_ldg": (same, "stray access: 4-byte __ldg at byte 1024"),
    "stray_shared_index": (same, r"stray index: 32 .*memory\.cu:\d+"),
    "misaligned_load": (same, "misaligned: .*uint4.* needs 16 bytes, but is 8 past"),
    "misaligned_store": (same, "misaligned: .*uint4.* needs 16 bytes, but is 4 past"),
    "misaligned_ldg": (same, "misaligned: 16-byte __ldg"),
    "stale_ldg": (same, "read-only cache"),
    "unwritten_output": (same, "unwritten output: 4 bytes .* byte 1020"),
    "unwritten_accumulator": (same, "unwritten memory.*read at byte"),
    "unwritten_shared": (same, r"unwritten memory.*shared memory.*block \(5, 0, 0\)"),
    "division_by_zero": (same, "division by zero"),
    "shuffle_after_exit": (neighbour, "divergent collective .*lane 31, which has exited"),
    "divergent_shuffle": (neighbour, "divergent collective .*arrived at another"),
    "mask_too_wide": (neighbour, "divergent collective .*arrived at another"),
    "lane_outside_own_mask": (neighbour, "not in its own mask"),
    "source_outside_mask": (lambda i: i // 16 * 16 + 3, "reads lane 3, outside mask 0xffff0000"),
    "divergent_barrier": (same, "divergent barrier"),
    "wrong_stream": (same, "wrong stream: launch on the null stream"),
    "memset_on_wrong_stream": (same, "wrong stream: memset"),
    "stray_memset": (same, "stray access: 1025-byte memset"),
    "wrong_current_device": (same, "wrong device: .*device 0 while device 1 is current"),
    "host_reads_device": (same, "host code touched device memory at byte 0"),
    "device_reads_host": (same, "stray access: .*not device memory"),
    "empty_grid": (same, "launch limit: a grid"),
    "grid_too_tall": (same, "launch limit: a grid"),
    "block_too_large": (same, "launch limit: a block"),
    "over_launch_bounds": (same, "launch limit: .*__launch_bounds__"),
    "shuffle_up": (lambda i: i - 3 * (i % 8 >= 3), None),
    "shuffle_down": (lambda i: i + 3 * (i % 8 < 5), None),
    "shuffle_across_segments": (lambda i: i & ~8, None),
    "votes": (lambda i: 3 + 10 * (i // 4 == 1), None),
    "three_dimensions": (lambda i: i ^ 21, None),
    "rounding": (lambda i: 1000 * rounded_to_even(2048 + i) + rounded_to_even(256 + i), None),
}
FAULTS = [case for case, (_, report) in CASES.items() if report]

# (driver, capabilities, device asked about): (error, device count, capability); -1 is unwritten
POSES = {
    (13000, (90, 90), 1): (0, 2, 90),
    (13020, (75,), 0): (0, 1, 75),
    (13000, (52, 90), 0): (209, 2, 52),
    (13000, (52, 90), 1): (0, 2, 90),
    (13000, (90,), 1): (101, 1, -1),
    (13000, (), 0): (100, -1, -1),
    (12080, (90,), 0): (35, -1, -1),
    (0, (90,), 0): (35, -1, -1),
}


class Call(ctypes.Structure):
    _fields_ = (("input", c_void_p), ("out", c_void_p), ("stream", c_void_p), ("faulty", c_bool))


class Emulator:
    """The fault library, with the control interface as methods."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        for name, result, *arguments in [
            ("allocate", c_void_p, c_int, c_size_t, c_size_t),
            ("free", None, c_void_p),
            ("upload", None, c_void_p, c_void_p, c_size_t),
            ("download", None, c_void_p, c_void_p, c_size_t),
            ("stream", c_void_p, c_int),
            ("seed", None, c_uint64),
            ("pose", None, c_int, c_int, POINTER(c_int)),
            ("take_fault", c_char_p),
            ("launches", c_int64),
            ("unlaunched", c_char_p),
            ("take_cost", EmulatorCost),
        ]:
            function = self.library[f"emulator_{name}"]
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)

    def pose_as(self, driver, capabilities):
        self.pose(len(capabilities), driver, (c_int * len(capabilities))(*capabilities))

    def fault(self):
        return (self.take_fault() or b"").decode()

    def run(self, case, faulty=False, device=0, misalign=0):
        """Return the case's error code, its output and the fault's text."""
        values = (c_int * SIZE)(*range(SIZE))
        source, out = (self.allocate(device, BYTES, misalign) for _ in range(2))
        self.upload(source, values, BYTES)
        error = self.library[case](Call(source, out, self.stream(0), faulty))
        self.download(values, out, BYTES)
        self.free(source)
        self.free(out)
        return error, list(values), self.fault()

    def check_twin(self, case):
        assert self.run(case) == (0, [CASES[case][0](i) for i in range(SIZE)], "")


def execute(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def succeed(*command, **options):
    result = execute(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(sanitize):
    folder = ROOT / "build" / "faults" / Path(COMPILER).name / ("asan" if sanitize else "hooks")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest-xdist workers share the folder.
        succeed("cmake", "-S", EMULATOR / "faults", "-B", folder, f"-DXGNN_SANITIZE={sanitize}")
        succeed("cmake", "--build", folder, "--parallel", str(os.cpu_count()))
    return folder / "libfaults.so"


def is_gcc_on_x86():
    return platform.machine() == "x86_64" and "clang" not in succeed(COMPILER, "--version")


@pytest.fixture(scope="module")
def library():
    return build(sanitize=False)


@pytest.fixture
def emulator(library):
    emulator = Emulator(library)
    emulator.pose_as(13000, (90, 90))
    return emulator


@pytest.mark.parametrize("case", CASES)
def test_correct_twin(emulator, case):
    for seed in range(5):
        emulator.seed(seed)
        emulator.check_twin(case)


@pytest.mark.parametrize(
    ("case", "chain", "warp_steps", "busy_lanes"),
    [
        ("every_lane_copies", 2, 8 * 2, SIZE * 2),
        ("one_lane_copies", 256, 2 * 256, SIZE * 2),
        ("half_warps_take_turns", 6, 8 * 6, SIZE * 4),
        ("warps_take_turns", 6, 8 * 4, SIZE * 4),
    ],
)
def test_cost(emulator, case, chain, warp_steps, busy_lanes):
    emulator.take_cost()
    assert emulator.run(case) == (0, list(range(SIZE)), "")
    cost = emulator.take_cost()
    assert (cost.launches, cost.chain) == (1, chain)
    assert (cost.warp_steps, cost.busy_lanes) == (warp_steps, busy_lanes)


@pytest.mark.parametrize("case", FAULTS)
def test_planted_fault(emulator, case):
    if case == "over_launch_bounds" and not is_gcc_on_x86():
        pytest.skip("launch bounds are recorded only by GCC on x86-64")
    if case == "division_by_zero" and platform.machine() != "x86_64":
        pytest.skip("only x86 traps on it")
    # These are found before or after a launch that is itself sound.
    launches = {"unwritten_output", "memset_on_wrong_stream", "stray_memset", "host_reads_device"}
    for seed in range(5):
        emulator.seed(seed)
        error, _, fault = emulator.run(case, faulty=True)
        assert re.search(CASES[case][1], fault), fault
        assert (error == 0) == (case in launches)
        emulator.check_twin(case)  # An abandoned launch leaves nothing behind.


def test_memory_of_another_device(emulator):
    assert re.search("wrong device: .* on device 1", emulator.run("stray_read", device=1)[2])


def test_misaligned_allocation(emulator):
    assert emulator.run("stray_read", misalign=4)[0] == 0
    assert emulator.run("misaligned_load", misalign=4)[0] == 716


def test_freed_memory(emulator):
    pointer = emulator.allocate(0, BYTES, 0)
    emulator.free(pointer)
    assert emulator.library.stray_write(Call(None, pointer, emulator.stream(0), False)) == 700
    assert "freed" in emulator.fault()


def test_uninstrumented_host_code_touches_poisoned_memory(emulator):
    pointer = emulator.allocate(0, 4, 0)
    for _ in range(2):
        assert c_int.from_address(pointer).value == -1
        assert "host code touched device memory" in emulator.fault()
    emulator.free(pointer)


@pytest.mark.parametrize("pose", POSES, ids=str)
def test_pose(emulator, pose):
    driver, capabilities, device = pose
    emulator.pose_as(driver, capabilities)
    count, capability = c_int(-1), c_int(-1)
    error = emulator.library.probe(device, ctypes.byref(count), ctypes.byref(capability))
    assert (error, count.value, capability.value) == POSES[pose]


def test_old_card_runs_nothing(emulator):
    emulator.pose_as(13000, (52,))
    before = emulator.launches()
    assert emulator.run("stray_read")[0] == 209
    assert emulator.launches() == before


def test_seed_decides_the_order_of_blocks_warps_and_lanes(emulator):
    def order(seed):
        emulator.seed(seed)
        return emulator.run("schedule")[1][1:]

    assert order(1) == order(1)
    firsts = [order(seed)[0] for seed in range(100)]
    assert {thread // 32 for thread in firsts} == set(range(SIZE // 32))
    assert len({thread % 32 for thread in firsts}) > 8


def test_coverage(emulator):
    if not is_gcc_on_x86():
        pytest.skip("kernels are listed only by GCC on x86-64")
    before = emulator.launches()
    emulator.check_twin("empty_grid")
    emulator.check_twin("block_too_large")
    assert emulator.launches() == before + 2
    assert emulator.unlaunched() == b"void copy<64>(Call)\n"


def test_each_host_thread_has_its_own_fault_and_device(emulator):
    def work(case):
        assert re.search(CASES[case][1], emulator.run(case, faulty=True)[2])
        emulator.check_twin(case)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, ["missing_barrier", "stray_write", "wrong_current_device"] * 50))
    assert emulator.fault() == ""


@pytest.mark.parametrize(
    "name",
    [
        "cudaMalloc",
        "cudaMallocAsync",
        "cudaMemcpy",
        "cudaMemcpyAsync",
        "cudaDeviceSynchronize",
        "cudaStreamSynchronize",
        "cudaEventSynchronize",
    ],
)
def test_allocating_or_synchronising_does_not_compile(name):
    source = f"#include <cuda_runtime.h>\nauto fine = cudaSetDevice;\nauto banned = {name};"
    flags = ["-std=c++20", "-fsyntax-only", f"-I{EMULATOR / 'include'}", "-xc++", "-"]
    errors = re.findall("error: .*", execute(COMPILER, *flags, input=source).stderr)
    assert len(errors) == 1
    assert name in errors[0]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.full
def test_cases_are_real_cuda(tmp_path):
    source = tmp_path / "all.cu"
    source.write_text("".join(f'#include "{path}"\n' for path in EMULATOR.glob("faults/*.cu")))
    succeed("nvcc", "-std=c++20", "-arch=sm_75", "-cubin", source, "-o", tmp_path / "all.cubin")


@pytest.mark.full
def test_sanitizer_build():
    runtime = succeed(COMPILER, "-print-file-name=libasan.so").strip()
    if not is_gcc_on_x86() or not Path(runtime).is_absolute():
        pytest.skip("needs GCC's libasan")
    command = [sys.executable, __file__, build(sanitize=True)]
    environment = os.environ | {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}
    # The emulator's own reports return, and the twins then run on the abandoned stacks.
    succeed(*command, "divergent_shuffle", "host_reads_device", env=environment)
    for case, report in [("stray_write", "AddressSanitizer"), ("misaligned_load", "misaligned")]:
        assert report in execute(*command, case, env=environment).stderr


def run_under_sanitizers(path, *faults):
    """Runs in a process of its own, since ASan has to load first and its reports are fatal."""
    emulator = Emulator(path)
    for case in faults:
        assert emulator.run(case, faulty=True)[2]
    for case in CASES:
        emulator.check_twin(case)


if __name__ == "__main__":
    run_under_sanitizers(*sys.argv[1:])
