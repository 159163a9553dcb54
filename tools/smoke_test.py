"""Checks an installed xgnn: it trains on the native kernels, and passes `xgnn doctor`.

Run it outside the checkout, with the Python that holds the install.

Arguments: the framework, and words that must describe the CUDA build, such as sm_90.
"""

import sys
from pathlib import Path

from environments import expect, output

if __name__ == "__main__":
    framework, cuda_build = sys.argv[1:]
    xgnn = Path(sys.executable).with_name("xgnn")
    trained = output(xgnn, "train", "--framework", framework, cwd=Path.cwd())
    expect(trained, "Kernels: native")
    print(*trained.splitlines()[-2:], sep="\n")
    expect(output(xgnn, "doctor", cwd=Path.cwd()), cuda_build)
