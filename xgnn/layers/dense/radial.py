"""Functions of the distance between two atoms: bases that expand it, and envelopes that end it."""

import math
import numbers

from xgnn import ops
from xgnn.spec import Array, Buffer, Layer, Parts
from xgnn.spec.options import check_count


def check_cutoff(cutoff: float) -> None:
    """Raises unless it is a positive, finite number."""
    if not isinstance(cutoff, numbers.Real) or not 0 < float(cutoff) < math.inf:
        raise ValueError(f"cutoff is {cutoff!r}; expected a positive distance")


class GaussianSmearing(Layer):
    """exp(-((d - c_k) / s)^2 / 2), for centres c_k from `start` to `stop` that lie s apart.

    Schütt et al. 2017, "SchNet". It maps distances [...] to [..., num_gaussians].
    """

    start: float = 0.0
    stop: float = 5.0
    num_gaussians: int = 50

    def __post_init__(self) -> None:
        check_count("num_gaussians", self.num_gaussians, 2)
        if not self.start < self.stop:
            raise ValueError(f"stop is {self.stop}; expected more than start, {self.start}")

    @property
    def spacing(self) -> float:
        return (self.stop - self.start) / (self.num_gaussians - 1)

    def parts(self) -> dict[str, object]:
        centres = tuple(self.start + k * self.spacing for k in range(self.num_gaussians))
        return {"offset": Buffer((self.num_gaussians,), centres, constant=True)}

    def forward(self, m: Parts, dist: Array) -> Array:
        gap = dist[..., None] - m.offset
        return ops.exp(gap * gap * (-0.5 / self.spacing**2))


class BesselBasis(Layer):
    """sqrt(2 / cutoff) sin(k pi d / cutoff) / d, for k from 1 to `num_radial`.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs". It maps distances
    [...] to [..., num_radial], and has its limit at 0.
    """

    cutoff: float = 5.0
    num_radial: int = 20

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)
        check_count("num_radial", self.num_radial, 1)

    def forward(self, m: Parts, dist: Array) -> Array:
        dist = ops.where(dist == 0, 1e-9, dist)[..., None]
        orders = ops.astype(ops.arange(self.num_radial, like=dist) + 1, dist.dtype)
        return ops.sin(dist * (orders * (math.pi / self.cutoff))) * (
            math.sqrt(2 / self.cutoff) / dist
        )


class CosineCutoff(Layer):
    """(cos(pi d / cutoff) + 1) / 2, and 0 from `cutoff` on, where its slope is 0 too.

    Behler and Parrinello 2007, "Generalized Neural-Network Representation of High-Dimensional
    Potential-Energy Surfaces".
    """

    cutoff: float = 5.0

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)

    def forward(self, m: Parts, dist: Array) -> Array:
        inside = ops.cos(dist * (math.pi / self.cutoff)) * 0.5 + 0.5
        return ops.where(dist >= self.cutoff, 0, inside)


class PolynomialCutoff(Layer):
    """1 - u^p (1 + p (1 - u) + p (p + 1) (1 - u)^2 / 2), for u = d / cutoff.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs". It is 0 from `cutoff`
    on, where its first two derivatives are 0 too.
    """

    cutoff: float = 5.0
    p: int = 6

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)
        check_count("p", self.p, 2)

    def forward(self, m: Parts, dist: Array) -> Array:
        u, p = ops.where(dist >= self.cutoff, 1, dist / self.cutoff), self.p
        return 1 - u**p * (1 + p * (1 - u) + p * (p + 1) / 2 * (1 - u) ** 2)
