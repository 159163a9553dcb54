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
    r"""The Bayesian personalised ranking loss, which ranks each positive above its negative.

    Rendle et al. 2009, "BPR: Bayesian Personalized Ranking from Implicit Feedback".

    $$
    L = -\frac{1}{n} \sum_{k=1}^{n} \log \sigma(s^+_k - s^-_k) + \frac{\lambda}{n} \|\theta\|^2
    $$

    Call it with the scores `positives` and `negatives`, both `[pairs]`, whose entries at the same
    place belong to the same user. If `lambda_reg` is not 0, also pass the `parameters` $\theta$.
    The keyword `mask`, of shape `[pairs]`, is false for a padded pair. It returns a scalar.

    Args:
        lambda_reg: The strength $\lambda$ of the regularisation.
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
    r"""A recommender that smooths learnt embeddings over the graph of users and items.

    He et al. 2020, "LightGCN: Simplifying and Powering Graph Convolution Network for
    Recommendation".

    $$
    \begin{aligned}
    Z &= \sum_{k=0}^{K} \alpha_k S^k E \\
    \operatorname{score}(i, j) &= \langle z_i, z_j \rangle
    \end{aligned}
    $$

    where $E$ is the learnt table of embeddings, and $S = D^{-1/2} A D^{-1/2}$ is the normalised
    adjacency matrix, with no self-loops added.

    Call it with the edges among all users and items, and optionally `edge_label_index` of shape
    `[2, pairs]` and `edge_weight` of shape `[edges]`. It returns a score for each pair, or for each
    edge if there are no pairs. A padded pair scores 0.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        num_nodes: The number of users and items together.
        embedding_dim: The width of $E$.
        num_layers: The highest power $K$.
        alpha: The weights $\alpha_k$: one number, or $K + 1$ of them. The default is $1 / (K + 1)$.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself.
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
        """The smoothed embeddings $Z$, of shape `[num_nodes, embedding_dim]`."""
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
        """Predicts 1.0 or 0.0 for each pair. With `prob=True` it gives the probability instead."""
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
        """For each node of `src_index`, the `k` best nodes of `dst_index`, as `[nodes, k]`.

        Each index defaults to all nodes. The best come first, whatever `sorted` says. A -1 in
        `src_index` gets a row of -1, and a -1 in `dst_index` ranks below all real nodes.

        This method stores a score for every pair. `xgnn.metrics.MIPSKNNIndex` needs less memory,
        and can leave out the links that are already known.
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
        """The binary cross entropy of the scores `pred`, `[pairs]`, for labels from 0 to 1.

        `weight`, `pos_weight` and `reduction` are those of `torch.nn.BCEWithLogitsLoss`. `mask` is
        false for a padded pair, like a loader's `edge_label_mask`.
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
        """The `BPRLoss` of the scores of positive and negative pairs.

        It regularises the embeddings of the nodes in `node_id`, or of all nodes. A -1 in `node_id`
        is padding, and `mask` is false for a padded pair.
        """
        table: Array = m.embedding.weight
        node_id = _ids(node_id)
        rows = table if node_id is None else ops.lookup(table, node_id, "node_id")
        return _bpr_loss(pos_edge_rank, neg_edge_rank, rows, lambda_reg, mask)
