"""Runs saved programs in a process of their own, which is kept for the next one.

With the argument "alone", that process cannot import xgnn.
"""

import pickle
import subprocess
import sys
import traceback


def _torch(load):
    def run(path, cases):
        import torch

        if "alone" not in sys.argv:
            import xgnn.torch  # noqa: F401
        program, tree = load(torch, path), torch.utils._pytree
        given = [
            tree.tree_map_only(object, lambda x: x if x is None else torch.tensor(x), c)
            for c in cases
        ]
        return [
            tree.tree_map_only(torch.Tensor, lambda x: x.numpy(force=True), program(c))
            for c in given
        ]

    return run


def _jax(path, cases):
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_disable_most_optimizations", True)
    if "alone" not in sys.argv:
        import xgnn.flax  # noqa: F401
    program = jax.export.deserialize(bytearray(path.read_bytes()))
    return [jax.device_get(program.call(case)) for case in cases]


def _onnx(path, cases):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [argument.name for argument in session.get_inputs()]
    return [session.run(None, dict(zip(names, case, strict=True))) for case in cases]


RUNNERS = {
    "script": _torch(lambda torch, path: torch.jit.load(path)),
    "program": _torch(lambda torch, path: torch.export.load(path).module()),
    "jax": _jax,
    "onnx": _onnx,
}


class Process:
    def __init__(self, alone):
        self.command, self.child = [sys.executable, "-P", __file__, *["alone"] * alone], None

    def run(self, kind, path, cases):
        """The results of the program in `path` for each tuple of NumPy arrays."""
        if self.child is None or self.child.poll() is not None:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        pickle.dump((kind, path, cases), self.child.stdin)
        self.child.stdin.flush()
        results = pickle.load(self.child.stdout)
        if isinstance(results, str):
            raise RuntimeError(results)
        return results

    def close(self):
        if self.child is not None:
            self.child.communicate()


if __name__ == "__main__":
    if "alone" in sys.argv:
        sys.modules["xgnn"] = None
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):
        kind, *arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = RUNNERS[kind](*arguments)
        except Exception:
            reply = traceback.format_exc()
        pickle.dump(reply, replies)
        replies.flush()
