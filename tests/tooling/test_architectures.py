"""Which GPU architectures a build chooses, with stand-ins for nvcc and nvidia-smi."""

import re
import subprocess
from pathlib import Path

import pytest
from support.backends import optional

MODULE = Path(__file__).parents[2] / "xgnn" / "kernels" / "cuda" / "architectures.cmake"
KNOWN = {  # what `nvcc --list-gpu-code` lists
    "12.0.140": "50 52 60 61 70 75 80 86 89 90",
    "12.9.86": "50 52 60 61 70 75 80 86 89 90 100 120",
    "13.0.88": "75 80 86 87 89 90 100 120",
    "13.1.80": "75 80 86 87 89 90 100 120",
}
ALL = "sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120"
NO_DRIVER = "echo 'Driver/library version mismatch: 580.9'; exit 18"


def cards(*capabilities):
    return "\n".join(f"echo {capability}" for capability in capabilities)


@pytest.fixture
def choose(tmp_path):
    def run(asked, nvcc, nvidia_smi):
        listing = "\n".join(f"echo sm_{number}" for number in KNOWN[nvcc].split())
        for name, body in {"nvcc": listing, "nvidia-smi": nvidia_smi}.items():
            if body:
                (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
                (tmp_path / name).chmod(0o755)
        script = tmp_path / "choose.cmake"
        script.write_text(
            f'cmake_minimum_required(VERSION 3.26)\ninclude("{MODULE}")\n'
            'xgnn_choose_architectures(found)\nmessage(STATUS "${found}")\n'
        )
        command = [Path(optional("cmake").CMAKE_BIN_DIR, "cmake"), f"-DXGNN_CUDA_ARCHS={asked}"]
        command += ["-DCMAKE_CUDA_COMPILER=nvcc", f"-DCMAKE_CUDA_COMPILER_VERSION={nvcc}"]
        done = subprocess.run(
            [*command, "-P", script], env={"PATH": str(tmp_path)}, capture_output=True, text=True
        )
        return " ".join(re.findall(r"\w+", done.stdout)), " ".join(done.stderr.split())

    return run


@pytest.mark.parametrize(
    ("asked", "nvcc", "nvidia_smi", "expected"),
    [
        ("native", "13.0.88", cards(9.0), "sm_90 compute_75"),
        ("native", "13.1.80", cards(12.0, 8.7, 12.0), "sm_87 sm_120 compute_75"),
        ("native", "12.9.86", cards(6.1), "sm_61 compute_50"),
        ("native", "13.0.88", None, "compute_75"),
        ("native", "13.0.88", NO_DRIVER, "compute_75"),
        ("native", "12.0.140", None, "compute_50"),
        ("native", "13.1.80", None, f"{ALL} compute_75"),  # a driver for 13.0 refuses its PTX
        ("all", "13.0.88", cards(9.0), f"{ALL} compute_75"),
        ("", "13.0.88", cards(9.0), f"{ALL} compute_75"),
        ("all", "12.9.86", None, f"sm_50 sm_60 sm_70 {ALL} compute_50"),
        ("120, 80,80", "13.0.88", cards(9.0), "sm_80 sm_120 compute_80"),
    ],
)
def test_the_choice(choose, asked, nvcc, nvidia_smi, expected):
    assert choose(asked, nvcc, nvidia_smi) == (expected, "")


@pytest.mark.parametrize(
    ("nvcc", "unknown", "expected"),
    [("13.0.88", "6.1", "sm_80 compute_75"), ("12.0.140", "12.0", "sm_80 compute_50")],
)
def test_a_card_that_nvcc_does_not_know_is_left_out(choose, nvcc, unknown, expected):
    found, warning = choose("native", nvcc, cards(unknown, 8.0))
    assert found == expected
    assert f"sm_{unknown.replace('.', '')} card" in warning


def test_a_bad_list_is_refused(choose):
    found, error = choose("8.0", "13.0.88", None)
    assert not found
    assert "XGNN_CUDA_ARCHS is '8.0'; expected native, all, or a list" in error
