#include "WorkspaceLayout.h"

#include "headrace-c/abi.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace headrace::codegen {

namespace {

/// A best-fit allocator over a range that grows at its end.
class Slab {
public:
  int64_t getSize() const { return size; }

  int64_t allocate(int64_t bytes) {
    auto fit = bySize.lower_bound({bytes, 0});
    if (fit != bySize.end()) {
      auto [length, offset] = *fit;
      removeGap(offset);
      if (length > bytes)
        addGap(offset + bytes, length - bytes);
      return offset;
    }
    int64_t offset = size;
    if (!gaps.empty() && gaps.rbegin()->first + gaps.rbegin()->second == size)
      removeGap(offset = gaps.rbegin()->first);
    size = offset + bytes;
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (gaps.contains(offset + bytes))
      bytes += removeGap(offset + bytes);
    if (auto next = gaps.lower_bound(offset); next != gaps.begin()) {
      if (auto [start, length] = *std::prev(next); start + length == offset)
        bytes += removeGap(offset = start);
    }
    addGap(offset, bytes);
  }

private:
  void addGap(int64_t offset, int64_t length) {
    gaps[offset] = length;
    bySize.emplace(length, offset);
  }

  int64_t removeGap(int64_t offset) {
    int64_t length = gaps.extract(offset).mapped();
    bySize.erase({length, offset});
    return length;
  }

  int64_t size = 0;
  std::map<int64_t, int64_t> gaps;
  std::set<std::pair<int64_t, int64_t>> bySize;
};

} // namespace

/// Calls `begin` and `end` with each lifetime's position, in order of time.
static void replay(ArrayRef<Lifetime> lifetimes, function_ref<void(size_t)> begin,
                   function_ref<void(size_t)> end) {
  std::multimap<size_t, size_t> alive;
  for (auto [i, lifetime] : llvm::enumerate(lifetimes)) {
    while (!alive.empty() && alive.begin()->first < lifetime.first)
      end(alive.extract(alive.begin()).mapped());
    begin(i);
    alive.emplace(lifetime.last, i);
  }
}

/// The size if every variable had a middling value.
static double estimate(const IndexExpr &bytes) {
  auto total = static_cast<double>(bytes.getConstantTerm());
  for (const IndexExpr::Term &term : bytes.getTerms())
    total += static_cast<double>(term.coefficient) * std::pow(64, term.factors.size());
  return total;
}

static SmallVector<size_t> assignSlotsInSequence(ArrayRef<Lifetime> lifetimes) {
  SmallVector<size_t> slots(lifetimes.size());
  SmallVector<double> capacities;
  std::multimap<double, size_t> unused;
  auto begin = [&](size_t i) {
    double wanted = estimate(lifetimes[i].bytes);
    if (unused.empty()) {
      slots[i] = capacities.size();
      capacities.push_back(wanted);
      return;
    }
    auto fit = unused.lower_bound(wanted);
    slots[i] = unused.extract(fit == unused.end() ? std::prev(fit) : fit).mapped();
    capacities[slots[i]] = std::max(capacities[slots[i]], wanted);
  };
  replay(lifetimes, begin, [&](size_t i) { unused.emplace(capacities[slots[i]], slots[i]); });
  return slots;
}

/// The positions of the lifetimes of each task, and of those of none.
static std::map<std::optional<size_t>, SmallVector<size_t>>
groupByTask(ArrayRef<Lifetime> lifetimes) {
  std::map<std::optional<size_t>, SmallVector<size_t>> groups;
  for (auto [i, lifetime] : llvm::enumerate(lifetimes))
    groups[lifetime.task].push_back(i);
  return groups;
}

static SmallVector<Lifetime, 0> pick(ArrayRef<Lifetime> lifetimes, ArrayRef<size_t> positions) {
  return llvm::map_to_vector<0>(positions, [&](size_t i) { return lifetimes[i]; });
}

SmallVector<size_t> assignSlots(ArrayRef<Lifetime> lifetimes) {
  SmallVector<size_t> slots(lifetimes.size());
  size_t count = 0;
  for (const auto &[task, members] : groupByTask(lifetimes)) {
    SmallVector<size_t> own = assignSlotsInSequence(pick(lifetimes, members));
    for (auto [i, slot] : llvm::zip(members, own))
      slots[i] = count + slot;
    count += *llvm::max_element(own) + 1;
  }
  return slots;
}

/// Puts each in turn at the lowest offset that is free for all its life. Returns the total.
static int64_t placeInOrder(ArrayRef<size_t> order, ArrayRef<Lifetime> lifetimes,
                            ArrayRef<int64_t> sizes, MutableArrayRef<int64_t> offsets) {
  SmallVector<size_t> placed;
  int64_t total = 0;
  for (size_t i : order) {
    for (size_t other : placed)
      if (lifetimes[other].first <= lifetimes[i].last &&
          lifetimes[i].first <= lifetimes[other].last && offsets[other] < offsets[i] + sizes[i])
        offsets[i] = std::max(offsets[i], offsets[other] + sizes[other]);
    placed.insert(
        llvm::partition_point(placed, [&](size_t other) { return offsets[other] <= offsets[i]; }),
        i);
    total = std::max(total, offsets[i] + sizes[i]);
  }
  return total;
}

/// Placing the largest first packs more tightly than the order of time, but compares every pair.
/// Whatever then reaches past the live bytes goes first in the next try.
static void tighten(WorkspaceLayout &layout, ArrayRef<Lifetime> lifetimes,
                    ArrayRef<int64_t> sizes) {
  constexpr size_t kMaxPairs = size_t{1} << 26, kMaxTries = 32;
  auto order =
      llvm::filter_to_vector(llvm::seq(sizes.size()), [&](size_t i) { return sizes[i] > 0; });
  llvm::stable_sort(order, [&](size_t a, size_t b) { return sizes[a] > sizes[b]; });
  size_t tries = std::min(kMaxTries, kMaxPairs / (order.size() * order.size() + 1));
  for (; tries > 0 && layout.bytes.getConstantTerm() > layout.liveBytes; --tries) {
    SmallVector<int64_t> offsets(sizes.size());
    int64_t total = placeInOrder(order, lifetimes, sizes, offsets);
    if (total < layout.bytes.getConstantTerm()) {
      layout.offsets.assign(offsets.begin(), offsets.end());
      layout.bytes = total;
    }
    std::ranges::stable_partition(
        order, [&](size_t i) { return offsets[i] + sizes[i] > layout.liveBytes; });
  }
}

static WorkspaceLayout layOutInSequence(ArrayRef<Lifetime> lifetimes, IndexBuilder &indices) {
  auto align = [&](const IndexExpr &bytes) {
    return indices.ceilDiv(bytes, HEADRACE_ALIGNMENT) * HEADRACE_ALIGNMENT;
  };
  WorkspaceLayout layout{SmallVector<IndexExpr, 0>(lifetimes.size())};
  Slab slab;
  auto sizes = llvm::map_to_vector(lifetimes, [&](const Lifetime &lifetime) {
    return lifetime.bytes.isConstant() ? align(lifetime.bytes).getConstantTerm() : 0;
  });
  int64_t live = 0;
  replay(
      lifetimes,
      [&](size_t i) {
        layout.liveBytes = std::max(layout.liveBytes, live += sizes[i]);
        layout.offsets[i] = sizes[i] > 0 ? slab.allocate(sizes[i]) : 0;
      },
      [&](size_t i) {
        live -= sizes[i];
        if (sizes[i] > 0)
          slab.release(layout.offsets[i].getConstantTerm(), sizes[i]);
      });
  layout.bytes = slab.getSize();
  tighten(layout, lifetimes, sizes);

  auto symbolic = llvm::filter_to_vector(
      llvm::seq(lifetimes.size()), [&](size_t i) { return !lifetimes[i].bytes.isConstant(); });
  SmallVector<size_t> slots = assignSlotsInSequence(pick(lifetimes, symbolic));
  std::map<size_t, SmallVector<size_t>> members;
  for (auto [i, slot] : llvm::zip(symbolic, slots))
    members[slot].push_back(i);
  for (const auto &[slot, sharing] : members) {
    IndexExpr largest = 0;
    DenseSet<Value> seen;
    for (size_t i : sharing) {
      layout.offsets[i] = layout.bytes;
      if (seen.insert(indices.toValue(lifetimes[i].bytes)).second)
        largest = indices.max(largest, lifetimes[i].bytes);
    }
    layout.bytes = IndexExpr::variable(indices.toValue(layout.bytes + align(largest)));
  }
  return layout;
}

WorkspaceLayout layOutWorkspace(ArrayRef<Lifetime> lifetimes, ArrayRef<Span> tasks,
                                IndexBuilder &indices) {
  struct Block {
    Lifetime lifetime;
    SmallVector<size_t> members;
  };
  std::vector<Block> blocks;
  SmallVector<IndexExpr, 0> offsets(lifetimes.size());
  for (const auto &[task, members] : groupByTask(lifetimes)) {
    if (!task) {
      for (size_t i : members)
        blocks.push_back({lifetimes[i], {i}});
      continue;
    }
    WorkspaceLayout own = layOutInSequence(pick(lifetimes, members), indices);
    for (auto [i, offset] : llvm::zip(members, own.offsets))
      offsets[i] = offset;
    blocks.push_back({{own.bytes, tasks[*task].first, tasks[*task].second}, members});
  }
  std::ranges::stable_sort(blocks, {}, [](const Block &block) { return block.lifetime.first; });
  WorkspaceLayout layout = layOutInSequence(
      llvm::map_to_vector<0>(blocks, [](const Block &block) { return block.lifetime; }), indices);
  for (auto [block, start] : llvm::zip(blocks, layout.offsets))
    for (size_t i : block.members)
      offsets[i] = offsets[i] + start;
  layout.offsets = std::move(offsets);
  return layout;
}

} // namespace headrace::codegen
