"""The steps that move columns: how they are built, transposed and merged."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from xgnn.core.program import Run, Term


def mix(args: Sequence[Term], runs: Iterable[Run], width: int) -> Term:
    """A step that copies runs of columns.

    Adjacent runs are joined, and unread arguments dropped.
    """
    joined: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.arg, run.to - run.start, run.to)):
        last = joined[-1] if joined else None
        if last and (last.arg, last.start + last.length, last.to + last.length) == run[:3]:
            joined[-1] = last._replace(length=last.length + run.length)
        else:
            joined.append(run)
    used = sorted({run.arg for run in joined})
    if len(joined) == 1 and args[used[0]].width == joined[0].length == width:
        return args[used[0]]
    runs = tuple([run._replace(arg=used.index(run.arg)) for run in joined])
    return Term("mix", [args[i] for i in used], width, runs)


def columns(x: Term, start: int, length: int) -> Term:
    return mix([x], [Run(0, start, 0, length)], length)


def side_by_side(parts: Sequence[Term]) -> Term:
    ends = np.cumsum([x.width for x in parts]).tolist()
    runs = [Run(i, 0, ends[i] - x.width, x.width) for i, x in enumerate(parts)]
    return mix(parts, runs, ends[-1])


def runs_of(picked: NDArray[np.int64], stride: int) -> list[Run]:
    """Column k of the result is column `picked[k] % stride` of argument `picked[k] // stride`."""
    starts = np.flatnonzero(np.diff(picked, prepend=-2) != 1).tolist()
    ends = [*starts[1:], len(picked)]
    return [
        Run(*divmod(int(picked[start]), stride), start, end - start)
        for start, end in zip(starts, ends, strict=True)
    ]


def transposed(runs: Iterable[Run], arg: int, cotangent: Term, width: int) -> Term:
    """What a `mix` with these runs sends back to one of its arguments."""
    back = [Run(0, run.to, run.start, run.length) for run in runs if run.arg == arg]
    return mix([cotangent], back, width)


def merged(term: Term) -> Term:
    """A `mix` that reads past the mixes among its arguments, so a slice undoes a concatenation."""
    args: dict[Term, int] = {}
    runs = []
    for outer in term.detail:
        x = term.args[outer.arg]
        inners = x.detail if x.op == "mix" else [Run(-1, 0, 0, x.width)]
        for inner in inners:
            begin = max(inner.to, outer.start)
            length = min(inner.to + inner.length, outer.start + outer.length) - begin
            if length > 0:
                arg = args.setdefault(x if inner.arg < 0 else x.args[inner.arg], len(args))
                start, to = inner.start + begin - inner.to, outer.to + begin - outer.start
                runs.append(Run(arg, start, to, length))
    return mix(list(args), runs, term.width) if runs else term


def spread(x: Term, width: int) -> Term:
    return x if width == x.width else Term("spread", [x], width)


def total(x: Term, width: int) -> Term:
    return x if width == x.width else Term("total", [x], width)
