"""Operators on graphs and arrays, for torch and JAX alike.

Each function takes torch tensors or JAX arrays, and returns the same kind. In any index, -1 marks
padding, which the operators ignore. The manual's page on numerics states what they promise about
empty groups, ties, NaN and precision.
"""

from xgnn.files.names import publish
from xgnn.ops.arrays import (
    arange as arange,
    astype as astype,
    broadcast_to as broadcast_to,
    clip as clip,
    concat as concat,
    cumulative_sum as cumulative_sum,
    default_float as default_float,
    einsum as einsum,
    full_like as full_like,
    max as max,
    maximum as maximum,
    may_have_rows as may_have_rows,
    min as min,
    minimum as minimum,
    moveaxis as moveaxis,
    ones_like as ones_like,
    promoted as promoted,
    rounded_like as rounded_like,
    split as split,
    stack as stack,
    static_shape as static_shape,
    stop_gradient as stop_gradient,
    where as where,
    widen as widen,
    width as width,
    zeros_like as zeros_like,
)
from xgnn.ops.attention import Attended as Attended, attention as attention
from xgnn.ops.batches import (
    in_turn as in_turn,
    sorted_rows as sorted_rows,
    to_dense_adj as to_dense_adj,
    to_dense_batch as to_dense_batch,
    to_each_slot as to_each_slot,
)
from xgnn.ops.build import as_graph as as_graph
from xgnn.ops.clusters import normalized_cut as normalized_cut
from xgnn.ops.coarsen import contract_edges as contract_edges
from xgnn.ops.colors import refine_colors as refine_colors
from xgnn.ops.conversions import (
    dense_to_sparse as dense_to_sparse,
    get_laplacian as get_laplacian,
    maybe_num_nodes as maybe_num_nodes,
)
from xgnn.ops.degrees import inverse_degree as inverse_degree
from xgnn.ops.dense import (
    dense_features as dense_features,
    dropout as dropout,
    is_sparse as is_sparse,
    linear as linear,
    log_softmax as log_softmax,
    lookup as lookup,
    norm as norm,
    normalize as normalize,
    orthonormal as orthonormal,
    random_integers as random_integers,
    standard_normal as standard_normal,
)
from xgnn.ops.dense_attention import (
    dense_attention as dense_attention,
    group_attention as group_attention,
)
from xgnn.ops.dense_graphs import DenseGraphs as DenseGraphs
from xgnn.ops.distinct import distinct as distinct
from xgnn.ops.drawn_edges import negative_edges as negative_edges
from xgnn.ops.dropouts import (
    dropout_adj as dropout_adj,
    dropout_edge as dropout_edge,
    dropout_node as dropout_node,
)
from xgnn.ops.edits import (
    add_remaining_self_loops as add_remaining_self_loops,
    add_self_loops as add_self_loops,
    coalesce as coalesce,
    gcn_norm as gcn_norm,
    remove_self_loops as remove_self_loops,
    to_undirected as to_undirected,
)
from xgnn.ops.elementwise import (
    abs as abs,
    atan2 as atan2,
    cos as cos,
    elu as elu,
    exp as exp,
    expm1 as expm1,
    floor as floor,
    gelu as gelu,
    isfinite as isfinite,
    leaky_relu as leaky_relu,
    log as log,
    log1p as log1p,
    mish as mish,
    relu as relu,
    relu6 as relu6,
    selu as selu,
    sigmoid as sigmoid,
    silu as silu,
    sin as sin,
    softplus as softplus,
    sqrt as sqrt,
    tanh as tanh,
)
from xgnn.ops.fixed_edges import FixedEdges as FixedEdges
from xgnn.ops.frameworks import to_numpy as to_numpy
from xgnn.ops.gcn import laplacian as laplacian
from xgnn.ops.hyperedges import (
    hyperedge_weights as hyperedge_weights,
    num_hyperedges as num_hyperedges,
)
from xgnn.ops.indexed import (
    degree as degree,
    scatter as scatter,
    segment as segment,
    softmax as softmax,
)
from xgnn.ops.masks import one_hot as one_hot, unmask as unmask
from xgnn.ops.matrices import matrix_like as matrix_like, to_adj_t as to_adj_t
from xgnn.ops.members import GroupResults as GroupResults, Members as Members
from xgnn.ops.messages import (
    aggregate as aggregate,
    edge_softmax as edge_softmax,
    gather_dst as gather_dst,
    gather_src as gather_src,
    pair_spmm as pair_spmm,
    sddmm as sddmm,
    spmm as spmm,
)
from xgnn.ops.nearest_points import nearest_table as nearest_table
from xgnn.ops.negatives import (
    negative_sampling as negative_sampling,
    structured_negative_sampling as structured_negative_sampling,
)
from xgnn.ops.non_edges import random_non_edges as random_non_edges
from xgnn.ops.ordering import is_undirected as is_undirected, sort_edge_index as sort_edge_index
from xgnn.ops.padding import (
    fill_padding as fill_padding,
    real_rows as real_rows,
    with_stand_ins as with_stand_ins,
)
from xgnn.ops.periodic import (
    edge_vectors as edge_vectors,
    half_list as half_list,
    in_cells as in_cells,
    in_open_space as in_open_space,
    neighbor_list as neighbor_list,
)
from xgnn.ops.product import spspmm as spspmm
from xgnn.ops.propagation import edge_update as edge_update, propagate as propagate, route_of
from xgnn.ops.refusals import once_for_graph as once_for_graph, refused_if as refused_if
from xgnn.ops.relational import (
    group_by_relation_and_target as group_by_relation_and_target,
    group_relations as group_relations,
    matmul_rows as matmul_rows,
    relational_sources as relational_sources,
    relational_spmm as relational_spmm,
    split_by_relation as split_by_relation,
)
from xgnn.ops.selection import (
    Selection as Selection,
    most_selected as most_selected,
    select as select,
)
from xgnn.ops.small_maps import node_linear as node_linear
from xgnn.ops.sorting import argsort as argsort, take_along_axis as take_along_axis, top_k as top_k
from xgnn.ops.spline import spline_messages as spline_messages
from xgnn.ops.structure import (
    edge_index_of as edge_index_of,
    group_edges as group_edges,
    group_rows as group_rows,
    group_runs as group_runs,
    index_array as index_array,
    join_sources as join_sources,
    nearest_graph as nearest_graph,
    reverse as reverse,
    sorted_once as sorted_once,
    sources as sources,
    targets as targets,
    with_self_loops as with_self_loops,
)
from xgnn.ops.subgraphs import (
    filter_adj as filter_adj,
    k_hop_subgraph as k_hop_subgraph,
    subgraph as subgraph,
)
from xgnn.ops.typed import (
    edge_types as edge_types,
    group_types as group_types,
    typed_linear as typed_linear,
)
from xgnn.ops.unbatching import unbatch as unbatch, unbatch_edge_index as unbatch_edge_index
from xgnn.ops.walks import random_walk as random_walk

publish(__name__, route_of)  # an fx graph names it
