#include "Summary.h"

#include <set>

namespace headrace {

/// docs/inspecting.md states it.
static constexpr size_t kMaxBoxes = 1500;
static constexpr size_t kDropped = SIZE_MAX;

/// Box `i` becomes `boxes[places[i]]`. Arrows that have become equal merge.
static void replaceBoxes(Drawing &drawing, std::vector<Drawing::Box> boxes,
                         ArrayRef<size_t> places) {
  drawing.boxes = std::move(boxes);
  std::set<std::tuple<size_t, size_t, bool>> seen;
  for (Drawing::Arrow &arrow : std::exchange(drawing.arrows, {})) {
    arrow.from = places[arrow.from];
    arrow.to = places[arrow.to];
    if (arrow.from != kDropped && arrow.to != kDropped && arrow.from != arrow.to &&
        seen.emplace(arrow.from, arrow.to, arrow.isControl).second)
      drawing.arrows.push_back(std::move(arrow));
  }
}

static void keepBoxes(Drawing &drawing, function_ref<bool(size_t)> isKept) {
  std::vector<Drawing::Box> kept;
  std::vector<size_t> places(drawing.boxes.size(), kDropped);
  for (auto [i, box] : llvm::enumerate(drawing.boxes)) {
    if (!isKept(i))
      continue;
    places[i] = kept.size();
    kept.push_back(box);
  }
  replaceBoxes(drawing, std::move(kept), places);
}

static void turnConstantsIntoNotes(Drawing &drawing) {
  size_t count = drawing.boxes.size();
  std::vector<size_t> inputs(count), users(count);
  std::vector<bool> isNote(count);
  for (const Drawing::Arrow &arrow : drawing.arrows) {
    ++inputs[arrow.to];
    users[arrow.from] += arrow.isControl ? 0 : 1;
  }
  auto isConstant = [&](size_t i) {
    return drawing.boxes[i].kind == Drawing::Kind::Constant && inputs[i] == 0 && users[i] > 0;
  };
  for (const Drawing::Arrow &arrow : drawing.arrows) {
    isNote[arrow.from] = isNote[arrow.from] || isConstant(arrow.from);
    // Freezing leaves an Identity behind each weight.
    if (isConstant(arrow.from) && drawing.boxes[arrow.to].op == "Identity")
      isNote[arrow.to] = inputs[arrow.to] == 1 && users[arrow.to] > 0;
  }
  for (const Drawing::Arrow &arrow : drawing.arrows)
    if (std::string &note = drawing.boxes[arrow.to].note; isNote[arrow.from] && !arrow.isControl)
      note += (note.empty() ? "const " : " ") + (arrow.shape.empty() ? "?" : arrow.shape);
  keepBoxes(drawing, [&](size_t i) { return !isNote[i]; });
}

/// Gives each scope at `depth` one box.
static Drawing mergeScopes(Drawing drawing, size_t depth) {
  std::vector<Drawing::Box> merged;
  std::vector<size_t> places, counts;
  llvm::StringMap<size_t> byScope;
  for (const Drawing::Box &box : drawing.boxes) {
    SmallVector<StringRef> scopes = box.getScopes();
    size_t place = merged.size();
    std::string scope = llvm::join(ArrayRef(scopes).take_front(depth), "/") + "/";
    if (scopes.size() >= depth)
      place = byScope.try_emplace(scope, place).first->second;
    places.push_back(place);
    if (place == merged.size()) {
      merged.push_back(box);
      counts.push_back(1);
      continue;
    }
    Drawing::Box &whole = merged[place];
    whole.name = scope;
    whole.op = std::to_string(++counts[place]) + " ops";
    whole.note.clear();
    whole.sources.append(box.sources);
  }
  replaceBoxes(drawing, std::move(merged), places);
  return drawing;
}

std::string summarize(Drawing &drawing) {
  turnConstantsIntoNotes(drawing);
  size_t count = drawing.boxes.size(), deepest = 0;
  if (count <= kMaxBoxes)
    return "";
  for (const Drawing::Box &box : drawing.boxes)
    deepest = std::max(deepest, box.getScopes().size());
  for (size_t depth = deepest; depth > 0; --depth) {
    if (Drawing merged = mergeScopes(drawing, depth); merged.boxes.size() <= kMaxBoxes) {
      drawing = std::move(merged);
      return llvm::formatv("{0} ops, with one box for each scope at depth {1}", count, depth);
    }
  }
  keepBoxes(drawing, [](size_t i) { return i < kMaxBoxes; });
  return llvm::formatv("The first {0} of {1} ops", kMaxBoxes, count);
}

} // namespace headrace
