#include "headrace/OpLibrary/Regions.h"

#include "headrace/OpLibrary/Indexing.h"
#include "headrace/OpLibrary/Lists.h"

namespace headrace::ops {

Tensor withType(Tensor x, RankedTensorType type) {
  if (x.getValue().getType() == type)
    return x;
  CoreBuilder &builder = x.builder();
  SmallVector<Value> sizes;
  for (auto [size, stated] : llvm::zip(x.shape(), type.getShape()))
    if (ShapedType::isDynamic(stated))
      sizes.push_back(builder.indices.toValue(size));
  Value sized = dfg::SizedOp::create(builder.ir, builder.getLoc(), type, x.getValue(), sizes);
  builder.setShape(sized, x.shape());
  return {builder, sized};
}

static bool isOutside(const IndexExpr &size, Operation *op) {
  return llvm::all_of(size.getTerms(), [&](const IndexExpr::Term &term) {
    return llvm::none_of(term.factors, [&](Value factor) {
      return op->isAncestor(factor.getParentBlock()->getParentOp());
    });
  });
}

static Operation *createRegionOp(OpBuilder &ir, Location loc, StringRef name, ValueRange operands,
                                 TypeRange types) {
  OperationState state(loc, name, operands, types);
  state.addRegion();
  state.addRegion();
  return ir.create(state);
}

static void moveRegions(Operation *from, Operation *to) {
  for (auto [source, region] : llvm::zip(from->getRegions(), to->getRegions()))
    region.takeBody(source);
}

namespace {

/// The tensors and the sizes that an edge consists of.
struct Parts {
  explicit Parts(Edge &edge) {
    if (auto *tensor = std::get_if<Tensor>(&edge))
      tensors.push_back(tensor);
    if (auto *list = std::get_if<List>(&edge)) {
      for (Tensor *storage : {&list->items, &list->table})
        if (*storage)
          tensors.push_back(storage);
      counts = {&list->length, &list->used};
    }
  }

  /// The counts, then the sizes of each tensor.
  Shape getSizes() const {
    auto sizes = llvm::map_to_vector<4>(counts, [](IndexExpr *count) { return *count; });
    for (Tensor *tensor : tensors)
      sizes.append(tensor->shape());
    return sizes;
  }

  SmallVector<Tensor *, 2> tensors;
  SmallVector<IndexExpr *, 2> counts;
};

/// How an edge crosses the border of a region: as its tensors, then its sizes that vary.
struct Crossing {
  explicit Crossing(Edge like) : like(std::move(like)), sizes(Parts(this->like).getSizes()) {}

  Edge like;
  /// As Parts gives them, and unknown where they vary.
  Shape sizes;

  /// Returns whether more sizes vary now.
  bool admit(Edge other) {
    bool changed = false;
    for (auto [size, actual] : llvm::zip(sizes, Parts(other).getSizes()))
      if (!size.isUnknown() && size != actual)
        std::tie(size, changed) = std::pair(IndexExpr::unknown(), true);
    return changed;
  }

  void pack(CoreBuilder &builder, Edge edge, SmallVectorImpl<Value> &values) const {
    Parts parts(edge);
    Shape actual = parts.getSizes();
    size_t next = parts.counts.size();
    for (Tensor *tensor : parts.tensors) {
      auto type = RankedTensorType::get(toDimensions(ArrayRef(sizes).slice(next, tensor->rank())),
                                        tensor->type());
      next += tensor->rank();
      values.push_back(withType(*tensor, type).getValue());
    }
    for (auto [size, value] : llvm::zip(sizes, actual))
      if (size.isUnknown())
        values.push_back(builder.indices.toValue(value));
  }

  /// Takes what `pack` adds from the front of `values`.
  Edge unpack(CoreBuilder &builder, ValueRange &values) const {
    Edge edge = like;
    Parts parts(edge);
    ValueRange tensors = values.take_front(parts.tensors.size());
    values = values.drop_front(tensors.size());
    Shape actual = sizes;
    for (IndexExpr &size : actual) {
      if (size.isUnknown()) {
        size = IndexExpr::variable(values.front());
        values = values.drop_front();
      }
    }
    const IndexExpr *next = actual.begin();
    for (IndexExpr *count : parts.counts)
      *count = *next++;
    for (auto [tensor, value] : llvm::zip(parts.tensors, tensors)) {
      ArrayRef<IndexExpr> shape(next, tensor->rank());
      next = shape.end();
      *tensor = dfg::getTensorType(value).hasStaticShape()
                    ? Tensor(builder, value)
                    : builder.declare<dfg::SizedOp>(tensor->type(), shape, value,
                                                    builder.indices.toDynamicSizes(shape));
    }
    return edge;
  }
};

SmallVector<Value> packAll(CoreBuilder &builder, ArrayRef<Crossing> crossings,
                           ArrayRef<Edge> edges) {
  SmallVector<Value> values;
  for (auto [crossing, edge] : llvm::zip(crossings, edges))
    if (!std::holds_alternative<Failure>(crossing.like))
      crossing.pack(builder, edge, values);
  return values;
}

Edges unpackAll(CoreBuilder &builder, ArrayRef<Crossing> crossings, ValueRange values) {
  return llvm::map_to_vector<1>(
      crossings, [&](const Crossing &crossing) { return crossing.unpack(builder, values); });
}

/// An op whose regions are being filled. Unless it is finished, it leaves nothing behind.
template <typename Op>
class Draft {
public:
  explicit Draft(CoreBuilder &builder)
      : builder(builder), node(builder.saveNode()), op(create({}, {})) {
    for (Region &region : op->getRegions())
      region.emplaceBlock();
  }
  ~Draft() {
    leave();
    builder.ir.setInsertionPointAfter(op);
    builder.discard(op);
  }
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;

  /// Moves the insertion point to the end of a region.
  Block &enter(unsigned region) {
    Block &block = op->getRegion(region).front();
    builder.restoreNode({node.loc});
    builder.advanceEpoch();
    builder.ir.setInsertionPointToEnd(&block);
    return block;
  }

  /// Moves the insertion point to just before the op.
  void leave() {
    builder.restoreNode(node);
    builder.advanceEpoch();
    builder.ir.setInsertionPoint(op);
  }

  bool isOutside(const IndexExpr &size) const { return ops::isOutside(size, op); }

  Edges finish(ValueRange operands, TypeRange types, ArrayRef<Crossing> crossings) {
    leave();
    Operation *finished = create(operands, types);
    moveRegions(op, finished);
    return unpackAll(builder, crossings, finished->getResults());
  }

private:
  Operation *create(ValueRange operands, TypeRange types) {
    return createRegionOp(builder.ir, node.loc, Op::getOperationName(), operands, types);
  }

  CoreBuilder &builder;
  CoreBuilder::NodeState node;
  Operation *op;
};

} // namespace

/// Why one value cannot be either `first` or `second`, if so.
static std::optional<Failure> findConflict(CoreBuilder &builder, const Edge &first,
                                           const Edge &second) {
  for (const Edge *edge : {&first, &second})
    if (const auto *failure = std::get_if<Failure>(edge))
      return *failure;
  auto agree = llvm::makeVisitor(
      [](Tensor a, Tensor b) { return a.type() == b.type() && a.rank() == b.rank(); },
      [](ElementsAttr a, ElementsAttr b) { return a == b; },
      [](const Variable &a, const Variable &b) { return a.name == b.name; },
      [](const List &a, const List &b) {
        return (!a.element || a.element == b.element) &&
               (!a.items || !b.items || getItemRank(a) == getItemRank(b));
      },
      [](const auto &, const auto &) { return false; });
  if (std::visit(agree, first, second))
    return std::nullopt;
  return Failure{Failure::Kind::Invalid, nullptr,
                 builder.ir.getStringAttr("one value is either " + describe(first) + " or " +
                                          describe(second) + ", and only its sizes may vary")};
}

/// If `edge` is a list, stores it in a way that suits `other` too. Returns whether that changed it.
template <typename Op>
static bool makeRoom(CoreBuilder &builder, Edge &edge, const Edge &other, const Draft<Op> &draft) {
  auto *list = std::get_if<List>(&edge);
  const auto *wanted = std::get_if<List>(&other);
  if (!list || !wanted || list->table || !wanted->items)
    return false;
  list->element = wanted->element;
  std::optional<Shape> shape = getItemShape(*wanted);
  if (list->items && shape && getItemShape(*list) == shape)
    return false;
  auto isOutside = [&](const IndexExpr &size) { return draft.isOutside(size); };
  *list = !list->items && shape && llvm::all_of(*shape, isOutside)
              ? withItemShape(builder, *list, *shape)
              : toRagged(builder, *list, getItemRank(*wanted));
  return true;
}

static void expectCount(ArrayRef<Edge> edges, size_t expected, StringRef what) {
  if (edges.size() != expected)
    throw NodeError("expected " + what + " to give " + Twine(expected) + " values, got " +
                    Twine(edges.size()));
}

Edges buildIf(CoreBuilder &builder, Value condition, function_ref<Edges()> onTrue,
              function_ref<Edges()> onFalse) {
  if (APInt known; matchPattern(condition, m_ConstantInt(&known)))
    return known.isZero() ? onFalse() : onTrue();
  Draft<dfg::IfOp> draft(builder);
  std::array<Edges, 2> sides;
  draft.enter(0);
  sides[0] = onTrue();
  draft.enter(1);
  sides[1] = onFalse();
  expectCount(sides[1], sides[0].size(), "both branches");

  SmallVector<Crossing, 0> crossings;
  for (size_t i = 0; i < sides[0].size(); ++i) {
    if (std::optional<Failure> conflict = findConflict(builder, sides[0][i], sides[1][i])) {
      crossings.emplace_back(*conflict);
      continue;
    }
    for (unsigned side : {0, 1, 0}) {
      draft.enter(side);
      makeRoom(builder, sides[side][i], sides[1 - side][i], draft);
    }
    crossings.emplace_back(sides[0][i]).admit(sides[1][i]);
  }
  dfg::YieldOp yield;
  for (unsigned side : {0, 1}) {
    draft.enter(side);
    yield = dfg::YieldOp::create(builder.ir, builder.getLoc(),
                                 packAll(builder, crossings, sides[side]));
  }
  return draft.finish(condition, yield.getOperandTypes(), crossings);
}

Edges buildWhile(CoreBuilder &builder, Edges carried,
                 function_ref<Tensor(ArrayRef<Edge>)> condition,
                 function_ref<Edges(ArrayRef<Edge>)> body) {
  auto crossings = llvm::to_vector_of<Crossing, 0>(carried);
  while (true) {
    SmallVector<Value> inits = packAll(builder, crossings, carried);
    TypeRange types = ValueRange(inits);
    Draft<dfg::WhileOp> draft(builder);
    auto begin = [&](unsigned region) {
      Block &block = draft.enter(region);
      block.addArguments(types, SmallVector<Location>(inits.size(), builder.getLoc()));
      return unpackAll(builder, crossings, block.getArguments());
    };
    Edges next = body(begin(1));
    expectCount(next, carried.size(), "the loop's body");

    bool isSettled = true;
    for (auto [first, later, crossing] : llvm::zip(carried, next, crossings)) {
      if (std::holds_alternative<Failure>(first))
        continue;
      draft.leave();
      std::optional<Failure> conflict = findConflict(builder, first, later);
      if (conflict || makeRoom(builder, first, later, draft)) {
        crossing = Crossing(conflict ? first = *conflict : first);
        isSettled = false;
      }
      draft.enter(1);
      makeRoom(builder, later, first, draft);
      isSettled &= conflict || !crossing.admit(later);
    }
    if (!isSettled)
      continue;

    dfg::YieldOp::create(builder.ir, builder.getLoc(), packAll(builder, crossings, next));
    Tensor goesOn = condition(begin(0));
    dfg::YieldOp::create(builder.ir, builder.getLoc(), goesOn.getValue());
    return draft.finish(inits, types, crossings);
  }
}

Edges repeat(CoreBuilder &builder, const IndexExpr &count, Edges carried,
             function_ref<Edges(const IndexExpr &, ArrayRef<Edge>)> body) {
  Type i64 = builder.ir.getI64Type();
  auto getStep = [](ArrayRef<Edge> values) { return std::get<Tensor>(values.back()); };
  carried.push_back(builder.scalar(0, i64));
  carried = buildWhile(
      builder, carried,
      [&](ArrayRef<Edge> values) { return getStep(values) < sizeAsScalar(builder, count, i64); },
      [&](ArrayRef<Edge> values) {
        Edges next = body(builder.toSizes(getStep(values), "a step").front(), values.drop_back());
        next.push_back(getStep(values) + 1);
        return next;
      });
  carried.pop_back();
  return carried;
}

static void yieldMore(Block *block, ValueRange values) {
  block->getTerminator()->insertOperands(block->getTerminator()->getNumOperands(), values);
}

/// Returns the added results, and moves the insertion point behind them.
ValueRange Extensions::widen(CoreBuilder &builder, Operation *op, ValueRange operands,
                             TypeRange types) {
  SmallVector<Value> allOperands(op->getOperands());
  SmallVector<Type> allTypes(op->getResultTypes());
  llvm::append_range(allOperands, operands);
  llvm::append_range(allTypes, types);
  builder.ir.setInsertionPoint(op);
  Operation *wider =
      createRegionOp(builder.ir, op->getLoc(), op->getName().getStringRef(), allOperands, allTypes);
  moveRegions(op, wider);
  replaced.emplace_back(op, wider);
  return wider->getResults().take_back(types.size());
}

List Extensions::record(CoreBuilder &builder, Block *body, Tensor value) {
  Operation *loop = body->getParentOp();
  OpBuilder::InsertPoint inside = builder.ir.saveInsertionPoint();
  builder.ir.setInsertionPoint(loop);
  List tape{.element = value ? value.type() : Type(), .growsOnWrite = true};
  if (value)
    tape = llvm::all_of(value.shape(), [&](const IndexExpr &size) { return isOutside(size, loop); })
               ? withItemShape(builder, tape, value.shape())
               : toRagged(builder, tape, value.rank());
  Crossing crossing(tape);
  // The length, what is used, and the first size of the items and of the table.
  crossing.sizes[0] = IndexExpr::unknown();
  if (tape.items)
    crossing.sizes[2] = IndexExpr::unknown();
  if (tape.table)
    crossing.sizes[1] = crossing.sizes[3] = IndexExpr::unknown();
  SmallVector<Value> inits = packAll(builder, crossing, Edge(tape));
  TypeRange types = ValueRange(inits);
  for (Region &region : loop->getRegions())
    region.addArguments(types, SmallVector<Location>(inits.size(), loop->getLoc()));

  builder.ir.restoreInsertionPoint(inside);
  tape = std::get<List>(
      unpackAll(builder, crossing, body->getArguments().take_back(inits.size())).front());
  if (value)
    tape = setItem(tape, tape.length, value);
  else
    tape.length = tape.length + 1;
  yieldMore(body, packAll(builder, crossing, Edge(tape)));
  return std::get<List>(unpackAll(builder, crossing, widen(builder, loop, inits, types)).front());
}

Tensor Extensions::expose(CoreBuilder &builder, Block *side, Tensor value) {
  Operation *branch = side->getParentOp();
  Block *other = &branch->getRegion(1 - side->getParent()->getRegionNumber()).front();
  Shape shape = value.shape();
  for (IndexExpr &size : shape)
    size = isOutside(size, branch) ? size : 0;
  builder.ir.setInsertionPoint(other->getTerminator());
  Tensor absent = full(builder, value.type(), shape, 0);
  Crossing crossing(value);
  crossing.admit(absent);
  yieldMore(other, packAll(builder, crossing, Edge(absent)));
  builder.ir.setInsertionPoint(side->getTerminator());
  SmallVector<Value> yielded = packAll(builder, crossing, Edge(value));
  yieldMore(side, yielded);
  return std::get<Tensor>(
      unpackAll(builder, crossing, widen(builder, branch, {}, ValueRange(yielded).getTypes()))
          .front());
}

bool Extensions::finish() {
  for (auto [narrow, wide] : replaced) {
    narrow->replaceAllUsesWith(wide->getResults().take_front(narrow->getNumResults()));
    narrow->erase();
  }
  return !std::exchange(replaced, {}).empty();
}

} // namespace headrace::ops
