"""Recommends 20 products to each household for the next month, beside two baselines.

    python examples/recommender.py purchases.npz [--framework torch|jax]

The file has three arrays with an entry for each purchase of one year: `household`, `product`, and
`time` in seconds from 1 January. A fourth, `product_category`, has an entry for each product.

The model trains on January to October. November chooses the best round and the novelty, which is
how high new products may rank. December is the test. Each month's lists see only the purchases
before that month.

The head "again" ranks what a household has bought before, from its latest purchases and those
products' latest buyers. The head "new" finds other products, and learns from sampled negatives.
docs/tutorials/recommender.md builds a much simpler recommender, and is the place to start.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

import xgnn
from xgnn import Graph, Layer, layers, ops
from xgnn.data import Data, HeteroData, LinkNeighborLoader, NeighborLoader
from xgnn.metrics import LinkPredRecall, MIPSKNNIndex
from xgnn.transforms import ToUndirected

DAY = 86_400
NOVEMBER, DECEMBER, MONTH = 304 * DAY, 334 * DAY, 31 * DAY
BUYS, BOUGHT = ("household", "buys", "product"), ("product", "rev_buys", "household")
K, WIDTH, AGES = 20, 32, 12
HISTORY, BUYERS, RECENT = 1024, 6, 24  # the latest purchases that each step of sampling takes
HOUSEHOLDS, TRIPLETS, NEGATIVES = 32, 256, 16  # in a batch
LEARNING_RATE = 5e-3
NOVELTIES = (0.01, 0.02, 0.05, 0.1, 0.2)  # guesses of the odds of a household's best new product


class Purchases(NamedTuple):
    """Purchases, sorted by time."""

    pairs: Any  # [2, purchases], the household and the product
    time: Any
    households: int
    category: Any  # of each product

    def between(self, start: int, stop: int) -> "Purchases":
        kept = slice(*self.time.searchsorted([start, stop]))
        return self._replace(pairs=self.pairs[:, kept], time=self.time[kept])

    def keys(self, pairs: Any) -> Any:
        """One integer for each pair of a household and a product."""
        return pairs[0].astype(np.int64) * len(self.category) + pairs[1]

    def graph(self) -> Data:
        graph = HeteroData()
        graph["household"].num_nodes = self.households
        graph["product"].num_nodes = len(self.category)
        graph["product"].category = self.category
        graph[BUYS].edge_index, graph[BUYS].time = self.pairs, self.time
        return ToUndirected()(graph)


class Recommender(Layer):
    products: int
    categories: int

    def parts(self) -> dict[str, Any]:
        return {
            "product": layers.Embedding(self.products, WIDTH),
            "category": layers.Embedding(self.categories, WIDTH),
            "age": layers.GaussianSmearing(0, 6, AGES),
            "habit": layers.MLP([2 * AGES + WIDTH, 2 * WIDTH, WIDTH], norm=None),
            "to_household": layers.SAGEConv((WIDTH, AGES), WIDTH),
            "to_product": layers.SAGEConv(WIDTH, WIDTH),
            "odds": layers.Linear(WIDTH, 1),
            "taste": layers.SAGEConv(WIDTH, WIDTH, root_weight=False),
        }

    def products_of(self, m: Any, n_id: Any, category: Any) -> Any:
        return 0.1 * (m.product(n_id) + m.category(category))

    def forward(self, m: Any, batch: Data, head: str) -> Any:
        """Products' vectors for "products", households' too for "new", log odds for "again"."""
        if head == "products":
            return self.products_of(m, batch.n_id, batch.category)
        products, households = batch["product"], batch["household"]
        count, seeds = len(products.n_id), len(households.seed_time)
        bought = Graph.from_edge_index(batch[BOUGHT].edge_index, (count, seeds))
        if head == "new":  # a household is what it has bought lately
            x = self.products_of(m, products.n_id, products.category)
            return m.taste((x, None), bought), x

        # With the product's own embedding, this head would learn the training months by heart.
        kind = 0.3 * m.category(products.category)

        def ages(key: tuple[str, str, str]) -> Any:
            """Each purchase's age at its seed's time, as soft bins of log(1 + days)."""
            now = households.seed_time[batch[key[2]].batch[batch[key].edge_index[1]]]
            return m.age(ops.log1p(ops.astype(abs(now - batch[key].time), kind.dtype) / DAY))

        own, buys = ages(BOUGHT), ops.reverse(bought)
        demand = ops.scatter(ages(BUYS), batch[BUYS].edge_index[1], dim_size=count)
        x = ops.relu(m.habit(ops.concat([ops.log1p(ops.aggregate(buys, own)), demand, kind], 1)))
        household = ops.relu(m.to_household((x, ops.log1p(ops.aggregate(bought, own))), bought))
        odds = m.odds(ops.relu(m.to_product((household, x), buys)))[:, 0]
        return odds - 3  # starts low, since few products are bought again


def loss_of(model: Any, again: Data, new: Data) -> Any:
    """The sum of two cross entropies: of repeat purchases, and of a purchase among negatives."""
    odds, known = model(again, "again"), again["product"]
    first = (known.weight * (ops.softplus(odds) - known.y * odds)).sum()
    (households, x), products = model(new, "new"), new["product"]
    choices = ops.concat([products.dst_pos_index[:, None], products.dst_neg_index], 1)
    scores = (households[:, None] * x[choices]).sum(2)
    return first - 0.5 * ops.log_softmax(scores, 1)[:, 0].mean()


def histories(graph: Data, households: Any, times: Any, fanouts: Any, **options: Any) -> Any:
    """A loader of each household's latest purchases before its entry of `times`."""
    latest = {"time_attr": "time", "temporal_strategy": "last"}
    return NeighborLoader(graph, fanouts, ("household", households), times - 1, **latest, **options)


# For each head, the number of edges of each type to sample in each hop.
OF_AGAIN = {BOUGHT: [HISTORY, 0], BUYS: [0, BUYERS]}
OF_NEW = {BOUGHT: [RECENT], BUYS: [0]}


def training_batches(past: Purchases, pad: bool) -> Iterator[tuple[Data, Data]]:
    graph, options = past.graph(), {"shuffle": True, "drop_last": True, "seed": 0, "pad": pad}
    # Every week, each household that shops in the month after it is an example.
    weeks = np.arange(NOVEMBER - MONTH, 8 * 7 * DAY, -7 * DAY)
    baskets = [np.unique(past.keys(past.between(week, week + MONTH).pairs)) for week in weeks]
    stride = past.households * len(past.category)
    future = np.concatenate([place * stride + keys for place, keys in enumerate(baskets)])
    examples, sizes = np.unique(future // len(past.category), return_counts=True)
    week, household = np.divmod(examples, past.households)

    def labelled(batch: Data) -> Data:
        products = batch["product"]
        example = batch.input_id[products.batch]
        keys = past.keys([examples[example], products.n_id])
        products.y = np.float32(future.searchsorted(keys) < future.searchsorted(keys, "right"))
        # Recall counts each household alike, so a product of a small basket matters more.
        products.weight = np.float32((products.batch >= 0) / np.sqrt(sizes[example]) / HOUSEHOLDS)
        return batch

    again = histories(
        graph,
        household,
        weeks[week],
        OF_AGAIN,
        batch_size=HOUSEHOLDS,
        transform=labelled,
        **options,
    )
    firsts = np.unique(past.keys(past.pairs), return_index=True)[1]
    new = LinkNeighborLoader(
        graph,
        OF_NEW,
        (BUYS, past.pairs[:, firsts]),
        edge_label_time=past.time[firsts] - 1,
        time_attr="time",
        temporal_strategy="last",
        neg_sampling={"mode": "triplet", "amount": NEGATIVES},
        batch_size=TRIPLETS,
        **options,
    )
    return zip(chain.from_iterable(repeat(again)), chain.from_iterable(repeat(new)), strict=True)


class Trainer(NamedTuple):
    """What differs between the frameworks."""

    step: Callable[[Data, Data, float], Any]  # takes the two batches and the learning rate
    snapshot: Callable[[], Callable[[Data, str], Any]]  # the model as it is now, giving NumPy


def in_torch(spec: Layer) -> Trainer:
    import copy

    import torch

    torch.manual_seed(0)
    model = xgnn.torch.module(spec)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def step(again: Data, new: Data, rate: float) -> Any:
        optimizer.zero_grad()
        (loss := loss_of(model, again.to("cpu"), new.to("cpu"))).backward()
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
        return loss.item()

    def snapshot() -> Any:
        frozen = copy.deepcopy(model).requires_grad_(False)
        return lambda batch, head: frozen(batch.to("cpu"), head)

    return Trainer(step, snapshot)


def in_jax(spec: Layer) -> Trainer:
    import jax
    import optax
    from flax import nnx

    structure, weights, buffers = nnx.split(
        xgnn.flax.module(spec, rngs=nnx.Rngs(0)), nnx.Param, ...
    )
    adam = optax.scale_by_adam()
    state = weights, adam.init(weights)

    def model_of(weights: Any) -> Any:
        return nnx.merge(structure, weights, buffers)

    @jax.jit
    def update(state: Any, again: Data, new: Data, rate: float) -> Any:
        loss, slopes = jax.value_and_grad(lambda x: loss_of(model_of(x), again, new))(state[0])
        moves, moments = adam.update(slopes, state[1])
        return (jax.tree.map(lambda x, move: x - rate * move, state[0], moves), moments), loss

    def step(again: Data, new: Data, rate: float) -> Any:
        nonlocal state
        state, loss = update(state, again, new, rate)
        return float(loss)

    call = jax.jit(lambda weights, batch, head: model_of(weights)(batch, head), static_argnums=2)
    return Trainer(step, lambda: partial(call, state[0]))


def best_of(households: int, rows: Any, products: Any, scores: Any) -> Any:
    """[households, K], from scored candidates. -1 fills a short list."""
    order = np.lexsort((-scores, rows))
    ranks = np.arange(len(rows)) - rows[order].searchsorted(rows[order])
    lists = np.full((households, K), -1)
    lists[rows[order][ranks < K], ranks[ranks < K]] = products[order][ranks < K]
    return lists


def recommended(model: Any, year: Purchases, now: int, pad: bool) -> Callable[[float], Any]:
    """Returns a function from a novelty to every household's list at the time `now`."""
    past, everyone = year.between(0, now), np.arange(year.households)
    graph, times, found = past.graph(), np.full(year.households, now), []
    for batch in histories(graph, everyone, times, OF_AGAIN, batch_size=HOUSEHOLDS, pad=pad):
        products, odds = batch["product"], np.asarray(model(batch, "again"))
        real = products.batch >= 0
        found.append((batch.input_id[products.batch[real]], products.n_id[real], odds[real]))
    known = [np.concatenate(column) for column in zip(*found, strict=True)]
    (batch,) = histories(graph, everyone, times, OF_NEW, batch_size=year.households, pad=pad)
    catalogue = Data(n_id=np.arange(len(year.category)), category=year.category)
    index = MIPSKNNIndex(model(catalogue, "products"))
    new = np.asarray(index.search(model(batch, "new")[0], K, exclude_links=known[:2]).index)

    def lists(novelty: float) -> Any:
        odds = np.tile(np.log(novelty / np.arange(1, K + 1)), year.households)
        others = everyone.repeat(K), new.ravel(), odds
        return best_of(year.households, *map(np.concatenate, zip(known, others, strict=True)))

    return lists


def baselines(past: Purchases) -> dict[str, Any]:
    """Lists of the overall best sellers, and of each household's own most bought products."""
    sales = np.bincount(past.pairs[1], minlength=len(past.category))
    popular = np.tile(np.argsort(-sales, kind="stable")[:K], (past.households, 1))
    filling = past.keys([np.arange(past.households).repeat(K), popular.ravel()])
    keys, counts = np.unique(past.keys(past.pairs), return_counts=True)
    filling = np.setdiff1d(filling, keys)
    rows, products = np.divmod(np.append(keys, filling), len(past.category))
    scores = np.append(counts, np.zeros(len(filling))) + sales[products] / (sales.max() + 1)
    return {
        "Most popular": popular,
        "Buy it again": best_of(past.households, rows, products, scores),
    }


def recall(lists: Any, month: Purchases) -> float:
    return LinkPredRecall(K)(lists, month.pairs)


def run(framework: str, year: Purchases, rounds: int, steps: int) -> Any:
    """December's lists, from the round and the novelty that did best in November."""
    spec, pad = Recommender(len(year.category), int(year.category.max()) + 1), framework == "jax"
    trainer = {"torch": in_torch, "jax": in_jax}[framework](spec)
    batches = training_batches(year.between(0, NOVEMBER), pad)
    november = year.between(NOVEMBER, DECEMBER)
    best, rates = (-1.0, 0.0, None), iter(np.linspace(LEARNING_RATE, 0, rounds * steps, False))
    with tqdm(desc=f"Training in {framework}", total=rounds * steps, unit="step") as bar:
        for _ in range(rounds):
            for again, new in islice(batches, steps):
                trainer.step(again, new, float(next(rates)))
                bar.update()
            lists = recommended(model := trainer.snapshot(), year, NOVEMBER, pad)
            tried = [(recall(lists(novelty), november), novelty, model) for novelty in NOVELTIES]
            best = max(best, *tried, key=lambda choice: choice[0])
            bar.set_postfix_str(f"November's recall@{K} {best[0]:.4f}, novelty {best[1]}")
    return recommended(best[2], year, DECEMBER, pad)(best[1])


def main(argv: list[str] | None = None) -> dict[str, float]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("purchases", help="the npz file")
    parser.add_argument("--framework", choices=("torch", "jax"), help="by default both, in turn")
    parser.add_argument("--rounds", type=int, default=3, help="each ends with a test on November")
    parser.add_argument("--steps", type=int, default=600, help="in a round")
    options = parser.parse_args(argv)
    if min(options.rounds, options.steps) < 1:
        parser.error("--rounds and --steps must be at least 1")
    with np.load(options.purchases) as file:
        order = np.argsort(file["time"], kind="stable")
        pairs = np.stack([file["household"], file["product"]])[:, order].astype(np.int64)
        category = file["product_category"] + 1  # -1 is unknown
        year = Purchases(pairs, file["time"][order], int(pairs[0].max()) + 1, category)

    lists = baselines(year.between(0, DECEMBER))
    for framework in [options.framework] if options.framework else ["torch", "jax"]:
        start = time.perf_counter()
        lists[f"xgnn in {framework}"] = run(framework, year, options.rounds, options.steps)
        print(f"{framework} took {time.perf_counter() - start:.0f} s")
    december = year.between(DECEMBER, DECEMBER + 2 * MONTH)
    print(
        f"Recall@{K} of the {len(np.unique(december.pairs[0])):,} households that shop in December"
    )
    figures = {name: recall(own, december) for name, own in lists.items()}
    for name, value in figures.items():
        print(f"{name:<16}{value:.4f}")
    return figures


if __name__ == "__main__":
    main()
