// Passes that shrink shapes and simplify dtypes. They change the nodes that state a type, and the
// others follow. Dimensions that must agree are not known, so the passes first change all that look
// alike, and then fewer.

#include <algorithm>
#include <map>
#include <set>

#include "harness/reduce/passes.h"
#include "harness/reduce/refit.h"

namespace lockstep {
namespace {

// Whether the node states this part of its type itself: "shape" or "dtype".
bool States(const Node& node, const char* key) {
  return node.op->is_leaf() || (node.kind() != OpKind::kCustom && node.attrs.Find(key) != nullptr);
}

bool StatesShape(const Node& node) { return States(node, "shape") || node.kind() == OpKind::kIota; }

void SetShape(Node& node, const Shape& shape, bool keep_last = false) {
  if (node.op->is_leaf()) {
    Retype(node, {node.type().dtype, shape}, keep_last);
  } else if (node.kind() == OpKind::kIota) {
    node.attrs.Set({"size", NumElements(shape)});
  } else {
    node.attrs.Set({"shape", shape});
  }
}

// Some axes of some nodes.
using Axes = std::map<int, std::vector<int>>;

// The axes of each size, largest first; then those that also line up in a broadcast; then each
// alone.
std::vector<std::pair<int64_t, Axes>> AxisGroups(const Graph& graph) {
  std::map<std::tuple<int, int64_t, int, int>, Axes> groups;
  for (int i = 0; i < graph.size(); ++i) {
    if (!StatesShape(graph.nodes[i])) continue;
    const TensorType& type = graph.nodes[i].type();
    for (int axis = 0; axis < type.rank(); ++axis) {
      const int64_t order = -type.shape[axis];
      groups[{0, order, 0, 0}][i].push_back(axis);
      groups[{1, order, type.rank() - axis, 0}][i].push_back(axis);
      groups[{2, order, axis, i}][i].push_back(axis);
    }
  }
  std::set<Axes> seen;
  std::vector<std::pair<int64_t, Axes>> distinct;
  for (const auto& [key, axes] : groups) {
    if (seen.insert(axes).second) distinct.emplace_back(-std::get<1>(key), axes);
  }
  return distinct;
}

struct Cut {
  Axes axes;
  int64_t size;
  bool keep_last = false;
};

std::optional<Case> Shrink(const Subject& subject, const Cut& cut) {
  Graph graph = subject.graph();
  for (const auto& [node, axes] : cut.axes) {
    Shape shape = graph.nodes[node].type().shape;
    for (int axis : axes) shape[axis] = std::min(shape[axis], cut.size);
    SetShape(graph.nodes[node], shape, cut.keep_last);
  }
  return Refit(subject, std::move(graph));
}

}  // namespace

Moves ShrinkDimensions(const Subject& subject) {
  std::vector<Cut> cuts = {{.size = 1}, {.size = 2}};
  for (const auto& [size, axes] : AxisGroups(subject.graph())) {
    if (size < 2) continue;
    for (const auto& [node, own] : axes) {
      for (int i : {0, 1})
        cuts[i].axes[node].insert(cuts[i].axes[node].end(), own.begin(), own.end());
    }
    cuts.push_back({axes, 1});
    for (int64_t step = size / 2; step > 0; step /= 2) {
      cuts.push_back({axes, size - step});
      // The elements that matter may be at the other end.
      if (step == size / 2 || step == 1) cuts.push_back({axes, size - step, /*keep_last=*/true});
    }
  }
  return EachOf(std::move(cuts), [&subject](const Cut& cut) { return Shrink(subject, cut); });
}

Moves LowerRanks(const Subject& subject) {
  using Shapes = std::map<int, Shape>;
  const Graph& graph = subject.graph();
  std::vector<Shapes> moves;
  for (const auto& [size, group] : AxisGroups(graph)) {
    if (size != 1) continue;
    Shapes& shapes = moves.emplace_back();
    for (const auto& [node, axes] : group) {
      Shape& shape = shapes[node] = graph.nodes[node].type().shape;
      for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
        shape.erase(shape.begin() + *axis);
    }
  }
  Shapes& flat = moves.emplace_back();
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (StatesShape(node) && node.type().rank() > 1) flat[i] = {node.type().elements()};
  }
  return EachOf(std::move(moves), [&subject](const Shapes& shapes) {
    Graph edited = subject.graph();
    for (const auto& [node, shape] : shapes) SetShape(edited.nodes[node], shape);
    return Refit(subject, std::move(edited));
  });
}

Moves SimplifyDTypes(const Subject& subject) {
  using Move = std::pair<std::vector<int>, DType>;
  std::map<DType, std::vector<int>> stating;
  for (int i = 0; i < subject.graph().size(); ++i) {
    const Node& node = subject.graph().nodes[i];
    if (States(node, "dtype")) stating[node.type().dtype].push_back(i);
  }
  std::vector<Move> moves;
  for (const auto& [from, nodes] : stating) {
    for (DType to : {DType::kF32, DType::kI32}) {
      if (from == to || from == DType::kF32 || (IsFloat(from) && !IsFloat(to))) continue;
      moves.emplace_back(nodes, to);
      for (int node : nodes) moves.push_back({{node}, to});
    }
  }
  return EachOf(std::move(moves), [&subject](const Move& move) {
    Graph graph = subject.graph();
    for (int i : move.first) {
      Node& node = graph.nodes[i];
      if (node.op->is_leaf()) {
        Retype(node, {move.second, node.type().shape});
      } else {
        node.attrs.Set({"dtype", move.second});
      }
    }
    return Refit(subject, std::move(graph));
  });
}

}  // namespace lockstep
