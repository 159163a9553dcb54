"""The works, their goals, and the options that both frameworks give their layers."""

from typing import Literal, NamedTuple

WIDTH, NEIGHBOURS, POINTS, HEADS = 64, 16, 20_000, 8
GAUSSIANS, CUTOFF = 50, 2.5  # SchNet's basis, which spans the neighbours' distances
AGGREGATORS = ["mean", "min", "max", "std"]
SCALERS = ["identity", "amplification", "attenuation"]
MOST_OVER_BUILT_IN = 1.3  # the time of an accelerated layer in `LEVEL`, over that of xgnn's own


class Work(NamedTuple):
    name: str
    title: str
    third: Literal["pos", "edge_attr"] | None  # the layer's argument after x and edge_index
    faster: float | None = None  # the goals
    smaller: float | None = None
    on_forces: bool = False  # whether the loss holds a derivative by pos

    @property
    def differentiated(self) -> list[str]:
        """The inputs that get a gradient, as the weights do."""
        return ["x", *["edge_attr"] * (self.third == "edge_attr"), *["pos"] * self.on_forces]


USERS = [
    Work("egnn", "A user's EGNN", "pos", 2.5, 4),
    Work("meshgraphnet", "A user's MeshGraphNet", "edge_attr", 1.8, 3),
    Work("schnet", "A user's SchNet filter", "pos", 1.8, 4),
    Work("forces", "The SchNet filter, trained on forces", "pos", 1.5, 3, on_forces=True),
]
FUSED = [
    *USERS,
    Work("gine", "`GINEConv`", "edge_attr", 3, 2.5),
    Work("resgated", "`ResGatedGraphConv`", None, 4, 4),
    Work("edgeconv", "`EdgeConv`", None, 2, 4),
    Work("cg", "`CGConv`", "edge_attr", 3, 3),
    Work("pna", "`PNAConv`", None, 2, 3),
    Work("gen", "`GENConv`", "edge_attr", 3, 3),
]
# In torch only: under `accelerate`, PyG's layer should be level with xgnn's own.
LEVEL = [Work("gcn", "`GCNConv`", None), Work("gat", "`GATConv`", None)]
WORKS = {work.name: work for work in FUSED + LEVEL}
