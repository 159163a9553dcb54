"""Bounds on the scratch memory of the CUDA kernels, as formulas that symbolic sizes go through."""

from xgnn.graph import Size

CHUNK = 128  # Device::kChunk in xgnn/kernels/cuda/device.h
SORT_TILE = 1024  # kSortTile in xgnn/kernels/cuda/sort.h
MOST_TEAMS = 8192  # kMostTeams in xgnn/kernels/cuda/team.h
TEAM_BUDGET = 1 << 28
ALIGNMENT = 128  # room to align each of a kernel's few pieces


def for_rows(num_edges: Size, heads: Size, width: Size, packs: int = 1) -> Size:
    """For a row program whose state is `packs` values for each feature.

    A value takes at most 8 bytes, and rounding up to whole lane groups at most doubles a head.
    """
    return (num_edges // CHUNK + 1) * heads * (width + 4) * 16 * packs + ALIGNMENT


def for_sort(count: Size) -> Size:
    """Three buffers of keys, and 256 counters for each tile and for the totals."""
    return 4 * (3 * count + 256 * (count // SORT_TILE + 2)) + ALIGNMENT


def for_teams(items: Size, each: Size) -> Size:
    """For one team that takes `each` bytes, and for as many more as a fixed budget holds."""
    known = type(items) is int and type(each) is int
    more = min(min(items, MOST_TEAMS) * each, TEAM_BUDGET) if known else TEAM_BUDGET
    return each + more + ALIGNMENT
