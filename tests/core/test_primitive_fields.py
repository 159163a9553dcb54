"""A field's type decides how a kernel takes it."""

from typing import Optional

import pytest

from xgnn import Graph
from xgnn.core import arrays
from xgnn.core.primitives import PRIMITIVES, Primitive


def test_the_spelling_of_a_type_does_not_matter():
    class Mixed(Primitive):
        graph: "Graph"
        first: arrays.Array
        scale: "float" = 1.0
        second: Optional["arrays.Array"] = None
        flag: bool = False

    assert Mixed.takes_graph and Mixed.array_fields == ("first", "second")
    assert Mixed.option_types == {"scale": float, "flag": bool}


def test_a_field_that_no_kernel_takes_is_refused():
    with pytest.raises(TypeError, match=r"Named has fields .*'label'"):

        class Named(Primitive):
            label: str


@pytest.mark.parametrize("primitive", [p for p in PRIMITIVES if not p.is_variadic])
def test_a_call_keeps_the_order_of_its_operands_and_options(primitive):
    values = list(range(len(primitive.operand_names) + len(primitive.option_types)))
    call = primitive.assemble(values)
    assert [*call.operands(), *call.options()] == values
