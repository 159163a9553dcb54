// One structure's cell, cut into bins that are at least as thick as the cutoff.
#pragma once

#include <cmath>

#include "target.h"

namespace xgnn::XGNN_TARGET {

template <class T>
struct Triple {
  T x, y, z;

  XGNN_INLINE Triple operator+(const Triple& b) const { return {x + b.x, y + b.y, z + b.z}; }
  XGNN_INLINE Triple operator-(const Triple& b) const { return {x - b.x, y - b.y, z - b.z}; }
  XGNN_INLINE Triple operator*(T factor) const { return {x * factor, y * factor, z * factor}; }
  XGNN_INLINE T dot(const Triple& b) const { return x * b.x + y * b.y + z * b.z; }

  XGNN_INLINE Triple cross(const Triple& b) const {
    return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x};
  }

  template <class U>
  XGNN_INLINE Triple<U> as() const {
    return {static_cast<U>(x), static_cast<U>(y), static_cast<U>(z)};
  }

  // The row vector times the matrix that has these rows.
  XGNN_INLINE Triple times(const Triple (&rows)[3]) const {
    return rows[0] * x + rows[1] * y + rows[2] * z;
  }
};
using Vector3 = Triple<double>;

XGNN_INLINE double length_of(const Vector3& v) { return sqrt(v.dot(v)); }
XGNN_INLINE Vector3 absolute(const Vector3& v) { return {fabs(v.x), fabs(v.y), fabs(v.z)}; }
XGNN_INLINE double largest(const Vector3& v) { return greater(greater(v.x, v.y), v.z); }
XGNN_INLINE Vector3 unit_along(int axis) {
  return Triple<bool>{axis == 0, axis == 1, axis == 2}.as<double>();
}

// Why an atom has no list. In the order of FAULTS in xgnn/core/primitives/cell_list.py.
enum Fault { kNotFinite, kFarAway, kSingular, kThin, kNoCell, kFaults, kSound = kFaults };

// These three are in xgnn/core/primitives/cell_list.py too.
constexpr int32_t kLongestShift = 511;  // between two atoms that lie inside the cell
constexpr double kMostImages = 1e6;
constexpr double kFarthest = 1e9;  // in cells and in cutoffs, for an atom of a periodic structure

// It lies in scratch memory, so a GPU may index its arrays by variables.
struct Lattice {
  Vector3 cell[3];   // as given, but zero along an open axis
  Vector3 basis[3];  // short vectors of the same lattice, and unit normals for the open axes
  Vector3 mix[3];    // basis = mix @ cell, in whole numbers
  Vector3 dual[3];   // a position's coordinate along basis[a] is its product with dual[a]
  int32_t bins[3];   // in the cell, along each axis of the basis; 0 where it is open
  int32_t reach[3];  // how many bins away a neighbour can be
  int32_t periodic;  // a bit for each axis
  int32_t fault;

  XGNN_INLINE bool repeats(int axis) const { return periodic >> axis & 1; }

  // From `cell` and `periodic`. No bin is thinner than `width`, unless it is the whole cell.
  XGNN_INLINE void prepare(double width) {
    bool is_finite = true;
    for (int a = 0; a < 3; ++a) {
      is_finite &= cell[a].dot(cell[a]) * 0 == 0;
      if (!repeats(a)) cell[a] = {};
      basis[a] = cell[a], mix[a] = unit_along(a);
    }
    for (int a = 0; a < 3; ++a) {
      if (!repeats(a))
        basis[a] = periodic ? normal(basis[(a + 1) % 3], basis[(a + 2) % 3]) : unit_along(a);
    }
    const double box = length_of(basis[0]) * length_of(basis[1]) * length_of(basis[2]);
    fault = is_finite && fabs(volume()) > 1e-6 * box ? kSound : kSingular;
    if (fault != kSound) return;
    for (int round = 0; round < 64 && shorten(); ++round) continue;

    double images = 1;
    Vector3 shift{};
    for (int a = 0; a < 3; ++a) {
      dual[a] = basis[(a + 1) % 3].cross(basis[(a + 2) % 3]) * (1 / volume());
      bins[a] = 0, reach[a] = 1;
      if (!repeats(a)) continue;
      const double fitting = 1 / (length_of(dual[a]) * width), spanned = ceil(1 / fitting);
      bins[a] = fitting >= 1 ? lesser(fitting, 0x1p24) : 1;
      reach[a] = fitting >= 1 ? 1 : lesser(kMostImages, spanned);
      images *= 2 * reach[a] + 1;
      shift = shift + absolute(mix[a]) * reach[a];
    }
    if (!(images <= kMostImages && largest(shift) <= kLongestShift)) fault = kThin;
  }

 private:
  XGNN_INLINE double volume() const { return basis[0].dot(basis[1].cross(basis[2])); }

  // A unit vector at right angles to both, of which one may still be zero.
  XGNN_INLINE static Vector3 normal(Vector3 u, Vector3 v) {
    if (u.dot(u) == 0) u = v, v = {};
    if (v.dot(v) == 0) v = unit_along(fabs(u.x) < fabs(u.y) ? 0 : 1);
    return u.cross(v) * (1 / length_of(u.cross(v)));
  }

  // A skewed cell has thin bins and many images. This takes whole multiples of the other periodic
  // vectors from each, and says whether one became shorter.
  XGNN_INLINE bool shorten() {
    bool changed = false;
    for (int a = 0; a < 3; ++a) {
      const int b = (a + 1) % 3, c = (a + 2) % 3;
      changed |= take(a, nearest_multiple(a, b), 0);
      changed |= take(a, 0, nearest_multiple(a, c));
      for (int signs = 0; signs < 4; ++signs) {
        changed |= take(a, signs & 1 ? 1 : -1, signs & 2 ? 1 : -1);
      }
    }
    return changed;
  }

  XGNN_INLINE double nearest_multiple(int a, int b) const {
    return floor(basis[a].dot(basis[b]) / basis[b].dot(basis[b]) + 0.5);
  }

  XGNN_INLINE bool take(int a, double of_next, double of_last) {
    const int b = (a + 1) % 3, c = (a + 2) % 3;
    if (!repeats(a) || (of_next != 0 && !repeats(b)) || (of_last != 0 && !repeats(c))) return false;
    const Vector3 rest = basis[a] - basis[b] * of_next - basis[c] * of_last;
    if (!(rest.dot(rest) < 0.99 * basis[a].dot(basis[a]))) return false;
    basis[a] = rest, mix[a] = mix[a] - mix[b] * of_next - mix[c] * of_last;
    return true;
  }
};
static_assert(sizeof(Lattice) == 320);  // as in xgnn/core/primitives/cell_list.py

}  // namespace xgnn::XGNN_TARGET
