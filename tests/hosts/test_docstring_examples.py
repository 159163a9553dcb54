"""The examples in the docstrings of the hosts' public names run."""

import inspect
import operator
import re

import pytest

import xgnn

NAMES = [
    *("fusion", "plan", "torch.accelerate", "torch.to_hetero", "torch.inits", "torch.scatter"),
    *[
        f"{host}.{name}"
        for host in ("torch", "flax", "linen", "equinox")
        for name in ("module", "MessagePassing")
    ],
    "equinox.with_widths",
    pytest.param("flax.from_torch", marks=pytest.mark.slow),
]


@pytest.mark.parametrize("name", NAMES)
def test_the_example_runs(name):
    documented = operator.attrgetter(name)(xgnn)
    (example,) = re.findall(r"```python\n(.*?)```", inspect.getdoc(documented), re.DOTALL)
    exec(example, {"__name__": __name__})
