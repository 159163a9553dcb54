"""Functions of the distance between two atoms: bases that expand it, and envelopes that end it."""

import math
import numbers

from xgnn import ops
from xgnn.spec import Array, Buffer, Layer, Parts
from xgnn.spec.options import check_count


def check_cutoff(cutoff: float) -> None:
    """Raises unless `cutoff` is a positive, finite number."""
    if not isinstance(cutoff, numbers.Real) or not 0 < float(cutoff) < math.inf:
        raise ValueError(f"cutoff is {cutoff!r}; expected a positive distance")


class GaussianSmearing(Layer):
    r"""Expands a distance in evenly spaced Gaussians.

    Schütt et al. 2017, "SchNet".

    $$
    g_k(d) = \exp\left(-\frac{(d - c_k)^2}{2 s^2}\right)
    $$

    where the centres $c_k$ run from `start` to `stop`, and $s$ is the step between two of them.

    Call it with distances of any shape `[...]`. It returns `[..., num_gaussians]`.

    Args:
        start: The first centre.
        stop: The last centre.
        num_gaussians: The number of centres.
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
        """The distance between the centres of two neighbouring Gaussians."""
        return (self.stop - self.start) / (self.num_gaussians - 1)

    def parts(self) -> dict[str, object]:
        centres = tuple(self.start + k * self.spacing for k in range(self.num_gaussians))
        return {"offset": Buffer((self.num_gaussians,), centres, constant=True)}

    def forward(self, m: Parts, dist: Array) -> Array:
        gap = dist[..., None] - m.offset
        return ops.exp(gap * gap * (-0.5 / self.spacing**2))


class BesselBasis(Layer):
    r"""Expands a distance in spherical Bessel functions.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs".

    $$
    g_k(d) = \sqrt{\frac{2}{c}} \, \frac{\sin(k \pi d / c)}{d}
    $$

    for $k$ from 1 to `num_radial`. At $d = 0$ it gives the limit.

    Call it with distances of any shape `[...]`. It returns `[..., num_radial]`.

    Args:
        cutoff: The distance $c$ at which every function is 0.
        num_radial: The number of functions.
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
    r"""An envelope that falls smoothly from 1 to 0 along a cosine.

    Behler and Parrinello 2007, "Generalized Neural-Network Representation of High-Dimensional
    Potential-Energy Surfaces".

    $$
    f(d) = \frac{1}{2} \left(\cos\frac{\pi d}{c} + 1\right)
    $$

    for $d < c$, and 0 from there on. Its slope at $c$ is 0 too.

    Call it with distances of any shape, and it returns the same shape.

    Args:
        cutoff: The distance $c$ from which the envelope is 0.
    """

    cutoff: float = 5.0

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)

    def forward(self, m: Parts, dist: Array) -> Array:
        inside = ops.cos(dist * (math.pi / self.cutoff)) * 0.5 + 0.5
        return ops.where(dist >= self.cutoff, 0, inside)


class PolynomialCutoff(Layer):
    r"""An envelope that falls smoothly from 1 to 0 along a polynomial.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs".

    $$
    f(d) = 1 - u^p \left(1 + p (1 - u) + \frac{p (p + 1)}{2} (1 - u)^2\right)
    $$

    for $u = d / c < 1$, and 0 from there on. Its first two derivatives at $c$ are 0 too.

    Call it with distances of any shape, and it returns the same shape.

    Args:
        cutoff: The distance $c$ from which the envelope is 0.
        p: The exponent. With a larger one, the envelope stays near 1 for longer.
    """

    cutoff: float = 5.0
    p: int = 6

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)
        check_count("p", self.p, 2)

    def forward(self, m: Parts, dist: Array) -> Array:
        u, p = ops.where(dist >= self.cutoff, 1, dist / self.cutoff), self.p
        return 1 - u**p * (1 + p * (1 - u) + p * (p + 1) / 2 * (1 - u) ** 2)
