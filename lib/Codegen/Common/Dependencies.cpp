#include "Dependencies.h"

#include "headrace/Dialect/DFG/IR/Origin.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace headrace::codegen {

namespace {

constexpr size_t kNone = SIZE_MAX;

/// What a unit does besides computing values.
struct Conduct {
  explicit Conduct(ArrayRef<Operation *> ops) {
    for (Operation *top : ops)
      top->walk([&](Operation *op) { note(op); });
  }

  void note(Operation *op) {
    if (auto call = dyn_cast<host::CallOp>(op)) {
      (isExchange(call) ? exchanges : callsBack) = true;
    } else if (auto assignment = dyn_cast<host::AssignOp>(op)) {
      written.insert(assignment.getVariableAttr());
    } else if (isa<host::VariableOp, host::IsInitializedOp>(op)) {
      read.insert(op->getAttrOfType<StringAttr>("variable"));
    } else if (isa<scf::WhileOp>(op)) {
      loops = true;
    } else if (isa<plugin::LaunchOp>(op)) {
      asserts = true;
    } else if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
      asserts = true;
      // The graph's other readers of the variable rely on this one check.
      if (auto test = assertion.getArg().getDefiningOp<host::IsInitializedOp>())
        guarded.insert(test.getVariableAttr());
    }
  }

  bool calls() const { return callsBack || exchanges; }

  bool callsBack = false, exchanges = false, asserts = false, loops = false;
  llvm::SmallSetVector<StringAttr, 2> read, written, guarded;
};

class DependencyFinder {
public:
  explicit DependencyFinder(func::FuncOp function) {
    std::vector<Unit> found = group(function.front());
    readOrder(function, found);
    for (auto [position, unit] : llvm::enumerate(found)) {
      add(std::move(unit), position);
      for (int32_t point : completedBy[position])
        complete(points[point]);
    }
  }

  /// Without the joins that nothing waits for.
  std::vector<Unit> take() {
    llvm::BitVector isNeeded(units.size());
    for (size_t i : llvm::reverse(llvm::seq(units.size())))
      if (!units[i].ops.empty() || isNeeded[i]) {
        isNeeded.set(i);
        for (size_t predecessor : units[i].predecessors)
          isNeeded.set(predecessor);
      }
    std::vector<Unit> kept;
    std::vector<size_t> moved(units.size());
    for (size_t i : isNeeded.set_bits()) {
      moved[i] = kept.size();
      for (size_t &predecessor : kept.emplace_back(std::move(units[i])).predecessors)
        predecessor = moved[predecessor];
    }
    return kept;
  }

private:
  using Units = SmallVector<size_t, 2>;

  struct Point {
    ArrayRef<int32_t> predecessors;
    Units own;
    /// How many of the program's units it takes to hold all those at this point and before it.
    size_t reach = 0;
    /// Stands for all those, once they have been added.
    size_t done = kNone;
    bool ownFollowPredecessors = true;
  };

  struct VariableUses {
    size_t writer = kNone;
    Units readers;
  };

  static std::vector<Unit> group(Block &block) {
    DenseSet<Value> early(llvm::from_range, block.getArguments());
    std::vector<Unit> found;
    Operation *call = nullptr, *lastTaker = nullptr;
    for (Operation &op : block.without_terminator()) {
      if ((isa<arith::ArithDialect>(op.getDialect()) || isa<host::ViewOp, cf::AssertOp>(op)) &&
          llvm::all_of(op.getOperands(), [&](Value x) { return early.contains(x); })) {
        early.insert_range(op.getResults());
        continue;
      }
      bool takesOver =
          call &&
          (!lastTaker->isBeforeInBlock(&op) ||
           (op.getLoc() == call->getLoc() && !isa<host::CallOp>(op) && op.getNumRegions() == 0));
      (takesOver ? found.back() : found.emplace_back()).ops.push_back(&op);
      if (takesOver && !isa<host::CallOp>(op))
        continue;
      lastTaker = call = isa<host::CallOp>(op) ? &op : nullptr;
      for (Value lent : call ? call->getResults() : ValueRange())
        for (Operation *user : lent.getUsers())
          if (Operation *top = block.findAncestorOpInBlock(*user);
              isa<TensorType>(lent.getType()) && lastTaker->isBeforeInBlock(top))
            lastTaker = top;
    }
    return found;
  }

  /// Sizes and views are shared between nodes, so theirs says nothing.
  int32_t getPoint(const Unit &unit) const {
    Operation *op = unit.ops.front();
    if (points.empty() || isa<arith::ArithDialect, tensor::TensorDialect>(op->getDialect()) ||
        isa<host::ViewOp>(op))
      return -1;
    int32_t point = dfg::Origin::of(op->getLoc()).point;
    return point < std::ssize(points) ? point : -1;
  }

  void readOrder(func::FuncOp function, ArrayRef<Unit> found) {
    completedBy.resize(found.size());
    for (ArrayRef<int32_t> predecessors : dfg::readOrder(function))
      points.push_back({predecessors});
    for (auto [position, unit] : llvm::enumerate(found))
      if (int32_t point = getPoint(unit); point >= 0)
        points[point].reach = position + 1;
    for (auto [number, point] : llvm::enumerate(points)) {
      for (int32_t predecessor : point.predecessors)
        point.reach = std::max(point.reach, points[predecessor].reach);
      if (point.reach > 0)
        completedBy[point.reach - 1].push_back(static_cast<int32_t>(number));
    }
  }

  static void tidy(Units &list) {
    llvm::erase(list, kNone);
    llvm::sort(list);
    list.erase(llvm::unique(list), list.end());
  }

  /// Leaves one unit in `list` that stands for them all, so that edges grow with the program.
  size_t join(Units &list) {
    tidy(list);
    if (list.size() > 1) {
      units.push_back({{}, list});
      list.assign(1, units.size() - 1);
    }
    return list.empty() ? kNone : list.front();
  }

  void complete(Point &point) {
    if (point.own.empty() || !point.ownFollowPredecessors)
      for (int32_t predecessor : point.predecessors)
        point.own.push_back(points[predecessor].done);
    point.done = join(point.own);
  }

  /// Returns whether that covers everything that the graph puts before the unit.
  bool followGraph(Point &point, size_t position, bool hasEffects, Units &waits) {
    bool isWhole = true;
    for (int32_t predecessor : point.predecessors) {
      isWhole &= points[predecessor].reach <= position;
      waits.push_back(points[predecessor].done);
    }
    if (hasEffects)
      waits.append(point.own);
    point.ownFollowPredecessors &= isWhole;
    return isWhole;
  }

  /// Also says whether the unit depends on a size that the data decides.
  bool followValues(const Unit &unit, Units &waits) {
    bool hasOpenSizes = false;
    for (Operation *top : unit.ops) {
      top->walk([&](Operation *op) {
        for (Value operand : op->getOperands()) {
          if (auto found = owners.find(operand.getDefiningOp()); found != owners.end()) {
            waits.push_back(found->second);
            hasOpenSizes |= withOpenSizes.contains(found->second);
          }
        }
      });
    }
    return hasOpenSizes;
  }

  /// An assignment that waited for a kernel's readers would spare a copy of the variable.
  void noteReadsOfVariables(const Unit &unit, size_t self) {
    for (Operation *top : unit.ops)
      top->walk([&](Operation *op) {
        for (Value operand : op->getOperands())
          if (auto read = host::skipViews(operand).getDefiningOp<host::VariableOp>())
            variables[read.getVariableAttr()].readers.push_back(self);
      });
  }

  /// A value is computed in its variable only if no task begins between the two. So the kernel
  /// takes on what the assignment waits for, as far as it comes later.
  void shareWaits(host::AssignOp assignment, ArrayRef<size_t> waits) {
    auto found = owners.find(host::skipViews(assignment.getValue()).getDefiningOp());
    if (found == owners.end() || !isa<host::LaunchOp>(found->first))
      return;
    Units &own = units[found->second].predecessors;
    for (size_t wait : waits)
      if (wait < found->second)
        own.push_back(wait);
    tidy(own);
  }

  void add(Unit unit, size_t position) {
    Operation *first = unit.ops.front();
    Conduct conduct(unit.ops);
    bool assigns = !conduct.written.empty(), canFail = conduct.asserts || conduct.calls();
    Units waits;
    bool hasOpenSizes = followValues(unit, waits);
    int32_t point = getPoint(unit);
    bool isOrdered =
        point >= 0 && followGraph(points[point], position, canFail, waits) && !conduct.exchanges;

    // A step that fails, or is stopped in a loop, changes the same variables as it would on one
    // thread.
    if (assigns || (conduct.calls() && !isOrdered))
      waits.push_back(join(failures));
    if (assigns)
      waits.push_back(join(loops));
    if (canFail)
      waits.append({join(assignments), lastUnordered});
    if (!isOrdered && (conduct.asserts || (!conduct.read.empty() && hasCallbacks)))
      waits.push_back(join(calls));
    for (StringAttr name : llvm::concat<const StringAttr>(conduct.read, conduct.written))
      waits.push_back(variables[name].writer);
    for (StringAttr name : conduct.written)
      waits.append(std::exchange(variables[name].readers, {}));

    // Kernels rely on the checks of sizes, whichever node made them.
    bool makesSizes = !hasOpenSizes && !conduct.calls() && isa<arith::IndexCastOp>(first);
    if (makesSizes)
      waits.push_back(join(assertions));
    hasOpenSizes |= makesSizes || llvm::any_of(first->getResultTypes(), llvm::IsaPred<IndexType>);
    if (hasOpenSizes)
      waits.push_back(lastSizeCheck);

    tidy(waits);
    if (auto assignment = dyn_cast<host::AssignOp>(first))
      shareWaits(assignment, waits);
    size_t self = units.size();
    for (Operation *op : unit.ops)
      owners[op] = self;
    noteReadsOfVariables(unit, self);
    unit.predecessors = std::move(waits);
    unit.callsBack = conduct.callsBack;
    units.push_back(std::move(unit));
    record(self, conduct, isOrdered);
    if (point >= 0)
      points[point].own.push_back(self);
    if (hasOpenSizes)
      withOpenSizes.insert(self);
    if (hasOpenSizes && isa<cf::AssertOp>(first) &&
        !first->getOperand(0).getDefiningOp<tensor::ExtractOp>())
      lastSizeCheck = self;
  }

  void record(size_t self, const Conduct &conduct, bool isOrdered) {
    for (StringAttr name : llvm::concat<const StringAttr>(conduct.read, conduct.guarded))
      variables[name].readers.push_back(self);
    for (StringAttr name : conduct.written)
      variables[name].writer = self;
    if (!conduct.written.empty())
      assignments.push_back(self);
    if (conduct.asserts || conduct.calls())
      failures.push_back(self);
    if (conduct.loops)
      loops.push_back(self);
    if (conduct.calls())
      calls.push_back(self);
    else if (conduct.asserts)
      assertions.push_back(self);
    if (conduct.calls() && !isOrdered)
      lastUnordered = self;
    hasCallbacks |= conduct.callsBack;
  }

  std::vector<Unit> units;
  DenseMap<Operation *, size_t> owners;
  SmallVector<Point, 0> points;
  std::vector<SmallVector<int32_t, 2>> completedBy;
  DenseMap<StringAttr, VariableUses> variables;
  DenseSet<size_t> withOpenSizes;
  Units failures, assertions, calls, assignments, loops;
  /// The latest call that the graph does not order, which everything that can fail follows.
  size_t lastUnordered = kNone;
  size_t lastSizeCheck = kNone;
  bool hasCallbacks = false;
};

} // namespace

std::vector<Unit> findDependencies(func::FuncOp function) {
  return DependencyFinder(function).take();
}

} // namespace headrace::codegen
