"""The examples in the docstrings of the data, transform, checkpoint and partition APIs run."""

import inspect
import re

import pytest

from xgnn import checkpoint, data, distributed, transforms

FRAGMENTS = ("Data", "HeteroData", "Store", "Shard", "over")  # their examples are no programs
DOCUMENTED = [
    member
    for module in (checkpoint, data, distributed, transforms)
    for member in (
        module,
        *(getattr(module, name) for name in module.__all__ if name not in FRAGMENTS),
    )
    if "```python" in (member.__doc__ or "")
]


@pytest.mark.parametrize("member", DOCUMENTED, ids=lambda member: member.__name__)
def test_the_examples_run(member, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": __name__}
    for example in re.findall(r"```python\n(.*?)```", inspect.getdoc(member), re.DOTALL):
        exec(example, scope)
