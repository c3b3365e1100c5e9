#include "Layers.h"

namespace headrace {

namespace {

/// A box, or the place where an arrow passes a layer.
struct Vertex {
  double width = 0, x = 0;
  size_t layer = 0;
  SmallVector<size_t, 2> above, below;
};

using Row = std::vector<size_t>;

} // namespace

/// Puts each box after those that point to it, cycles apart, and keeps a branch together.
static std::vector<size_t> sortBoxes(ArrayRef<Vertex> boxes) {
  std::vector<size_t> order;
  std::vector<bool> isSeen(boxes.size());
  SmallVector<std::pair<size_t, size_t>> path;
  auto visit = [&](size_t box) {
    if (!isSeen[box])
      path.emplace_back(box, 0);
    isSeen[box] = true;
  };
  // A walk from the results cuts a loop where it turns back.
  for (bool onlyResults : {true, false}) {
    for (auto [start, box] : llvm::enumerate(boxes)) {
      if (!onlyResults || box.below.empty())
        visit(start);
      while (!path.empty()) {
        auto &[current, next] = path.back();
        if (next < boxes[current].above.size())
          visit(boxes[current].above[next++]);
        else
          order.push_back(path.pop_back_val().first);
      }
    }
  }
  return order;
}

/// Drops the links that close cycles.
static void assignLayers(MutableArrayRef<Vertex> boxes, ArrayRef<size_t> order) {
  std::vector<size_t> positions(boxes.size());
  for (auto [position, box] : llvm::enumerate(order))
    positions[box] = position;
  for (size_t i : order) {
    Vertex &box = boxes[i];
    llvm::erase_if(box.above, [&](size_t other) { return positions[other] >= positions[i]; });
    llvm::erase_if(box.below, [&](size_t other) { return positions[other] <= positions[i]; });
    for (size_t other : box.above)
      box.layer = std::max(box.layer, boxes[other].layer + 1);
  }
  // What is needed late moves down to its first user, unless that lengthens the arrows.
  for (size_t i : llvm::reverse(order)) {
    Vertex &box = boxes[i];
    auto layers = llvm::map_range(box.below, [&](size_t other) { return boxes[other].layer; });
    if (!box.below.empty() && box.below.size() >= box.above.size())
      box.layer = *llvm::min_element(layers) - 1;
  }
}

/// The mean position of the neighbours, or the vertex's own if it has none.
static double findPull(ArrayRef<Vertex> vertices, size_t i, bool looksUp) {
  ArrayRef<size_t> neighbours = looksUp ? vertices[i].above : vertices[i].below;
  double sum = 0, weights = 0;
  for (size_t other : neighbours) {
    // Boxes line up with boxes, and long arrows stay straight.
    double weight = (vertices[other].width == 0) == (vertices[i].width == 0) ? 16 : 1;
    sum += weight * vertices[other].x;
    weights += weight;
  }
  return neighbours.empty() ? vertices[i].x : sum / weights;
}

/// Moves a row as near to `wanted` as its order and widths allow, by pooling adjacent violators.
static void placeRow(MutableArrayRef<Vertex> vertices, const Row &row, ArrayRef<double> wanted) {
  constexpr double kGap = 18;
  struct Pool {
    double sum, weight;
    size_t end;
  };
  SmallVector<Pool> pools;
  SmallVector<double> offsets;
  double edge = 0;
  for (auto [position, i] : llvm::enumerate(row)) {
    offsets.push_back(edge + vertices[i].width / 2);
    edge += vertices[i].width + kGap;
    double weight = vertices[i].width > 0 ? 8 : 1;
    Pool pool{weight * (wanted[i] - offsets.back()), weight, position + 1};
    while (!pools.empty() && pools.back().sum / pools.back().weight > pool.sum / pool.weight) {
      pool.sum += pools.back().sum;
      pool.weight += pools.pop_back_val().weight;
    }
    pools.push_back(pool);
  }
  for (size_t position = 0; const Pool &pool : pools)
    for (; position < pool.end; ++position)
      vertices[row[position]].x = pool.sum / pool.weight + offsets[position];
}

/// Sweeps down and up. The first sweeps also reorder the rows, so that fewer arrows cross.
static void arrangeRows(MutableArrayRef<Vertex> vertices, MutableArrayRef<Row> rows) {
  constexpr int kOrderingSweeps = 5, kSweeps = 9;
  std::vector<double> wanted(vertices.size());
  for (const Row &row : rows)
    placeRow(vertices, row, wanted);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    bool goesDown = sweep % 2 == 0;
    for (size_t step = 0; step < rows.size(); ++step) {
      Row &row = rows[goesDown ? step : rows.size() - 1 - step];
      for (size_t i : row)
        wanted[i] = findPull(vertices, i, goesDown);
      if (sweep < kOrderingSweeps)
        llvm::sort(row, [&](size_t a, size_t b) {
          return std::pair(wanted[a], vertices[a].x) < std::pair(wanted[b], vertices[b].x);
        });
      placeRow(vertices, row, wanted);
    }
  }
}

Layers::Layers(ArrayRef<double> boxWidths, ArrayRef<Drawing::Arrow> arrows) {
  constexpr size_t kMaxRoutedLayers = 60;
  std::vector<Vertex> vertices;
  for (double boxWidth : boxWidths)
    vertices.push_back({boxWidth});
  auto link = [&](size_t from, size_t to) {
    vertices[from].below.push_back(to);
    vertices[to].above.push_back(from);
  };
  for (const Drawing::Arrow &arrow : arrows)
    link(arrow.from, arrow.to);
  std::vector<size_t> order = sortBoxes(vertices);
  assignLayers(vertices, order);

  for (Vertex &box : vertices) {
    box.above.clear();
    box.below.clear();
    count = std::max(count, box.layer + 1);
  }
  std::vector<std::pair<size_t, size_t>> passes;
  for (const Drawing::Arrow &arrow : arrows) {
    size_t first = vertices.size(), previous = arrow.from;
    size_t top = vertices[arrow.from].layer, bottom = vertices[arrow.to].layer;
    if (top < bottom && bottom - top <= kMaxRoutedLayers) {
      for (size_t layer = top + 1; layer < bottom; ++layer) {
        order.push_back(vertices.size());
        vertices.push_back({.layer = layer});
        link(std::exchange(previous, order.back()), order.back());
      }
      link(previous, arrow.to);
    }
    passes.emplace_back(first, vertices.size());
  }
  std::vector<Row> rows(count);
  for (size_t i : order)
    rows[vertices[i].layer].push_back(i);
  arrangeRows(vertices, rows);

  double left = HUGE_VAL;
  for (const Vertex &vertex : vertices)
    left = std::min(left, vertex.x - vertex.width / 2);
  for (const Vertex &vertex : vertices)
    width = std::max(width, vertex.x + vertex.width / 2 - left);
  auto locate = [&](size_t i) { return Point{vertices[i].layer, vertices[i].x - left}; };
  llvm::append_range(centres, llvm::map_range(llvm::seq(boxWidths.size()), locate));
  for (auto [first, end] : passes)
    routes.push_back(llvm::map_to_vector<0>(llvm::seq(first, end), locate));
}

} // namespace headrace
