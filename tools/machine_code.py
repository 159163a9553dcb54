"""Reads the loops in cuobjdump's listing of a kernel."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?\w+ )?([\w.]+)(.*?);")
_WIDE_LOAD = re.compile(r"LDG(\.\w+)*\.128\b")


class Instruction(NamedTuple):
    address: int
    operation: str
    operands: str

    @property
    def registers(self) -> list[int]:
        return [int(number) for number in re.findall(r"\bR(\d+)", self.operands)]

    @property
    def is_wide_load(self) -> bool:
        return bool(_WIDE_LOAD.match(self.operation))

    @property
    def target(self) -> int | None:
        """Where it may jump to."""
        found = self.operation.startswith("BRA") and re.search(r"0x(\w+)\s*$", self.operands)
        return int(found[1], 16) if found else None


def instructions(listing: str) -> list[Instruction]:
    return [Instruction(int(at, 16), *rest) for at, *rest in _LINE.findall(listing)]


def gather_loops(code: list[Instruction]) -> Iterator[list[Instruction]]:
    """The loops over edges: those with no barrier that load indices, and 128-bit rows."""
    places = {instruction.address: at for at, instruction in enumerate(code)}
    for end, last in enumerate(code, 1):
        if last.target is None:
            continue
        body = code[places[last.target] : end]
        loads = {i.is_wide_load for i in body if i.operation.startswith("LDG")}
        if loads == {False, True} and not any(
            i.operation.startswith(("BAR", "EXIT")) for i in body
        ):
            yield body


def loads_in_flight(body: list[Instruction]) -> int:
    """The most 128-bit loads that are issued before anything touches the result of one of them."""
    pending: list[range] = []
    most = 0
    for instruction in body:
        if any(register in load for load in pending for register in instruction.registers):
            pending.clear()  # the warp waits here, for about as long as all of them take
        if instruction.is_wide_load:
            pending.append(range(instruction.registers[0], instruction.registers[0] + 4))
        most = max(most, len(pending))
    return most
