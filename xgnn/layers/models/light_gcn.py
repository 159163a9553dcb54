import math
from collections.abc import Sequence
from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv import LGConv
from xgnn.layers.dense import Embedding
from xgnn.layers.models.losses import real_count, real_mean, real_only
from xgnn.spec import Adj, Array, Buffer, Layer, Parts, called, method
from xgnn.spec.options import Aggr, Options, check_choice, check_count, check_counts, set_option


def _ids(nodes: Array | None) -> Array | None:
    """Ids as they are, or the places at which a mask is true."""
    if nodes is None or "bool" not in str(nodes.dtype):
        return nodes
    ids: Array = ops.argsort(ops.where(nodes, 0, 1))[: int(nodes.sum())]
    return ids


class BPRLoss(Layer):
    """The mean of -log sigmoid(positive - negative), plus lambda_reg |parameters|^2 / pairs.

    Rendle et al. 2009, "BPR: Bayesian Personalized Ranking from Implicit Feedback".

    Called with the scores `positives` and `negatives` [pairs], whose entries at one place belong to
    one user, and with the `parameters` to keep small if lambda_reg is not 0. The keyword `mask`
    [pairs] is false for a padded pair.
    """

    lambda_reg: float = 0

    def forward(
        self,
        m: Parts,
        positives: Array,
        negatives: Array,
        parameters: Array | None = None,
        *,
        mask: Array | None = None,
    ) -> Array:
        return _bpr_loss(positives, negatives, parameters, self.lambda_reg, mask)


def _bpr_loss(
    positives: Array, negatives: Array, parameters: Array | None, factor: float, mask: Array | None
) -> Array:
    losses = ops.softplus(real_only(ops.widen(negatives) - ops.widen(positives), mask))
    loss = real_mean(losses, mask)
    if factor != 0:
        if parameters is None:
            raise ValueError(f"lambda_reg is {factor}, so the loss needs the parameters too")
        pairs = real_count(ops.ones_like(losses, shape=positives.shape[:1]), mask)
        loss = loss + factor * (ops.widen(parameters) ** 2).sum() / pairs
    return ops.rounded_like(loss, positives)


class LightGCN(Layer):
    """Scores a pair of nodes by <z_i, z_j>, where Z = sum_k alpha_k S^k E and E is trained.

    He et al. 2020, "LightGCN: Simplifying and Powering Graph Convolution Network for
    Recommendation". S is the matrix of `LGConv`, which gets the keyword-only options.

    Called with the edges among all users and items, and optionally edge_label_index [2, pairs] and
    edge_weight [edges]. Returns a score for each pair, or by default for each edge, and 0 for a
    padded one.

    Args:
        num_nodes: the number of users and items together.
        embedding_dim: the width of E.
        num_layers: the highest power of S.
        alpha: one number or num_layers + 1 of them; by default 1 / (num_layers + 1).
    """

    num_nodes: int
    embedding_dim: int
    num_layers: int
    alpha: float | Sequence[float] | Array | None = None
    _: KW_ONLY
    normalize: bool = True
    aggr: Aggr = "add"
    aggr_kwargs: Options = None
    flow: str = "source_to_target"

    def __post_init__(self) -> None:
        check_counts(self, "num_nodes", "embedding_dim")
        check_count("num_layers", self.num_layers)
        alpha = self.alpha.tolist() if hasattr(self.alpha, "tolist") else self.alpha  # type: ignore[union-attr]
        if isinstance(alpha, list | tuple):
            if len(alpha) != self.num_layers + 1:
                raise ValueError(
                    f"alpha has {len(alpha)} numbers; expected num_layers + 1, which is "
                    f"{self.num_layers + 1}"
                )
            alpha = tuple(map(float, alpha))
        set_option(self, "alpha", alpha)
        self.parts()

    def parts(self) -> dict[str, object]:
        terms = self.num_layers + 1
        alpha = 1 / terms if self.alpha is None else self.alpha
        alpha = alpha if isinstance(alpha, tuple) else float(alpha)  # type: ignore[arg-type]
        conv = LGConv(self.normalize, aggr=self.aggr, aggr_kwargs=self.aggr_kwargs, flow=self.flow)
        return {
            "alpha": Buffer((terms,), alpha, constant=True),
            "embedding": Embedding(self.num_nodes, self.embedding_dim, weight_initializer="glorot"),
            "convs": [conv] * self.num_layers,
        }

    @method
    def get_embedding(self, m: Parts, edge_index: Adj, edge_weight: Array | None = None) -> Array:
        """Z [num_nodes, embedding_dim]."""
        power: Array = m.embedding.weight
        out = m.alpha[0] * power
        for k, conv in enumerate(m.convs, 1):
            power = called(conv, power, edge_index, edge_weight)
            out = out + m.alpha[k] * power
        return out

    def forward(
        self,
        m: Parts,
        edge_index: Adj,
        edge_label_index: Adj | None = None,
        edge_weight: Array | None = None,
    ) -> Array:
        z = m.get_embedding(edge_index, edge_weight)
        pairs, _ = ops.as_graph(edge_index if edge_label_index is None else edge_label_index, z)
        return ops.sddmm(pairs, z, z)

    @method
    def predict_link(
        self,
        m: Parts,
        edge_index: Adj,
        edge_label_index: Adj | None = None,
        edge_weight: Array | None = None,
        prob: bool = False,
    ) -> Array:
        """With `prob`, the sigmoid of each score. Otherwise that, rounded to 0.0 or 1.0."""
        chance = ops.sigmoid(m(edge_index, edge_label_index, edge_weight))
        if prob:
            return chance
        return ops.astype(chance > 0.5, chance.dtype) + 0 * chance  # so that NaN stays NaN

    @method
    def recommend(
        self,
        m: Parts,
        edge_index: Adj,
        edge_weight: Array | None = None,
        src_index: Array | None = None,
        dst_index: Array | None = None,
        k: int = 1,
        sorted: bool = True,
    ) -> Array:
        """For each node of `src_index`, the k nodes of `dst_index` that score best: [nodes, k].

        Each index is all nodes by default. The best come first, whatever `sorted` says. A -1 in
        `src_index` gets a row of -1, and one in `dst_index` comes after all real nodes. This holds
        a score for every pair; `xgnn.metrics.MIPSKNNIndex` does not, and can leave known links out.
        """
        z = ops.stop_gradient(m.get_embedding(edge_index, edge_weight))
        src_index, dst_index = _ids(src_index), _ids(dst_index)
        users = z if src_index is None else ops.lookup(z, src_index, "src_index")
        if dst_index is None:
            _, best = ops.top_k(users @ z.T, k)
        else:
            items = ops.lookup(z, ops.index_array(dst_index, "dst_index"), "dst_index")
            _, best = ops.top_k(ops.where(dst_index < 0, -math.inf, users @ items.T), k)
            best = dst_index[best]
        return best if src_index is None else ops.where(src_index[..., None] < 0, -1, best)

    @method
    def link_pred_loss(
        self,
        m: Parts,
        pred: Array,
        edge_label: Array,
        *,
        weight: Array | None = None,
        pos_weight: Array | None = None,
        reduction: str = "mean",
        mask: Array | None = None,
    ) -> Array:
        """The binary cross entropy of the scores `pred` [pairs], for labels from 0 to 1.

        `weight`, `pos_weight` and `reduction` are those of `torch.nn.BCEWithLogitsLoss`. `mask`
        [pairs] is false for a padded pair, as a loader's `edge_label_mask` is.
        """
        check_choice("reduction", reduction, ("mean", "sum", "none"))
        rows = ops.static_shape(pred)[0]
        if edge_label.ndim != pred.ndim or not ops.may_have_rows(edge_label, rows):
            raise ValueError(
                f"edge_label has shape {list(edge_label.shape)}; expected pred's {list(pred.shape)}"
            )
        scores = real_only(ops.widen(pred), mask)
        labels = real_only(ops.astype(edge_label, scores.dtype), mask)
        positive = labels if pos_weight is None else pos_weight * labels
        losses = positive * ops.softplus(-scores) + (1 - labels) * ops.softplus(scores)
        losses = losses if weight is None else weight * losses
        losses = real_mean(losses, mask) if reduction == "mean" else real_only(losses, mask)
        return ops.rounded_like(losses.sum() if reduction == "sum" else losses, pred)

    @method
    def recommendation_loss(
        self,
        m: Parts,
        pos_edge_rank: Array,
        neg_edge_rank: Array,
        node_id: Array | None = None,
        lambda_reg: float = 1e-4,
        *,
        mask: Array | None = None,
    ) -> Array:
        """The `BPRLoss` of these scores, which keeps small the rows of E at `node_id`, or all.

        A -1 in `node_id` is padding, and `mask` [pairs] is false for a padded pair.
        """
        table: Array = m.embedding.weight
        node_id = _ids(node_id)
        rows = table if node_id is None else ops.lookup(table, node_id, "node_id")
        return _bpr_loss(pos_edge_rank, neg_edge_rank, rows, lambda_reg, mask)
