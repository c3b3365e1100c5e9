// Units are put on lanes, each of which one thread could run in the order of the program. A task is
// the stretch of a lane between the places where it meets others.
#include "TaskSplit.h"

#include "Dependencies.h"
#include "TaskOrder.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

namespace headrace::codegen {

namespace {

/// A shorter path is not worth handing to another thread.
constexpr double kMinLaneCycles = 24000;
/// What it takes until another thread runs a task that has become ready.
constexpr double kHandOverCycles = 3000;
constexpr double kMinSavedShare = 0.15;
/// None of these is known before the run.
constexpr double kAssumedIterations = 100, kAssumedCallbackCycles = 1e6;
constexpr double kAssumedPluginCycles = kMinLaneCycles;
constexpr size_t kNoLane = SIZE_MAX;

struct Task {
  SmallVector<size_t> units;
  SmallVector<int32_t> after;
};

class TaskSplitter {
public:
  TaskSplitter(func::FuncOp function, function_ref<Cost(host::LaunchOp)> getKernelCost)
      : function(function), getKernelCost(getKernelCost), units(findDependencies(function)),
        costs(units.size()), finishes(units.size()), lanes(units.size(), kNoLane) {}

  void run() {
    measure();
    bool callsBack = llvm::any_of(units, std::mem_fn(&Unit::callsBack));
    findLongPaths();
    if (laneCount < 2 && !callsBack)
      return;
    placeTheRest();
    std::vector<Task> tasks = cutLanes();
    if (tasks.size() <= TaskOrder::kMaxTasks && (callsBack || pays(tasks)))
      rewrite(tasks);
  }

private:
  Cost getCost(Operation *op) const {
    if (auto launch = dyn_cast<host::LaunchOp>(op))
      return getKernelCost(launch);
    if (auto call = dyn_cast<host::CallOp>(op); call && !isExchange(call))
      return {kAssumedCallbackCycles, kAssumedCallbackCycles};
    if (isa<plugin::LaunchOp>(op))
      return {kAssumedPluginCycles, kAssumedPluginCycles};
    Cost total;
    double runs = isa<scf::WhileOp>(op) ? kAssumedIterations : 0.5;
    for (Region &region : op->getRegions()) {
      for (Operation &inner : region.getOps()) {
        Cost cost = getCost(&inner);
        total = {total.time + runs * cost.time, total.narrow + runs * cost.narrow};
      }
    }
    return total;
  }

  void measure() {
    for (auto [unit, weight, finish] : llvm::zip(units, costs, finishes)) {
      for (Operation *op : unit.ops) {
        Cost cost = getCost(op);
        weight += cost.narrow;
        totalTime += cost.time;
      }
      for (size_t predecessor : unit.predecessors)
        finish = std::max(finish, finishes[predecessor]);
      finish += weight;
    }
  }

  /// Takes the longest path, then the longest of what is left, and so on.
  void findLongPaths() {
    auto ends = llvm::to_vector(llvm::reverse(llvm::seq(units.size())));
    llvm::stable_sort(ends, [&](size_t a, size_t b) { return finishes[a] > finishes[b]; });
    llvm::BitVector isTaken(units.size());
    for (size_t end : ends) {
      SmallVector<size_t> path;
      double length = 0;
      for (std::optional<size_t> next = end; next && !isTaken[*next];) {
        size_t unit = path.emplace_back(*std::exchange(next, std::nullopt));
        isTaken.set(unit);
        length += costs[unit];
        for (size_t predecessor : units[unit].predecessors)
          if (!next || std::pair(!isTaken[predecessor], finishes[predecessor]) >
                           std::pair(!isTaken[*next], finishes[*next]))
            next = predecessor;
      }
      if (length < kMinLaneCycles)
        continue;
      for (size_t unit : path)
        lanes[unit] = laneCount;
      ++laneCount;
    }
  }

  /// A short piece of work goes to the lane that needs it. If several do, it must not queue behind
  /// the work of one, so it goes to a side lane of what it waits for last.
  void placeTheRest() {
    constexpr size_t kShared = kNoLane - 1;
    std::vector<size_t> wanted(units.size(), kNoLane);
    for (size_t unit : llvm::reverse(llvm::seq(units.size()))) {
      size_t lane = lanes[unit] == kNoLane ? wanted[unit] : lanes[unit];
      for (size_t predecessor : units[unit].predecessors)
        if (size_t &other = wanted[predecessor]; lane != kNoLane)
          other = other == kNoLane || other == lane ? lane : kShared;
    }
    llvm::BitVector isSide(units.size());
    std::map<std::optional<size_t>, size_t> sideLanes;
    for (size_t unit : llvm::seq(units.size())) {
      if (lanes[unit] != kNoLane)
        continue;
      if (wanted[unit] < kShared) {
        lanes[unit] = wanted[unit];
        continue;
      }
      std::optional<size_t> last;
      for (size_t predecessor : units[unit].predecessors)
        if (!last || finishes[predecessor] >= finishes[*last])
          last = predecessor;
      isSide[unit] = !last || isSide[*last] || wanted[unit] == kShared;
      if (last && (isSide[*last] || wanted[unit] == kNoLane)) {
        lanes[unit] = lanes[*last];
        continue;
      }
      auto [side, isNew] = sideLanes.try_emplace(last, laneCount);
      lanes[unit] = side->second;
      laneCount += isNew ? 1 : 0;
    }
  }

  std::vector<Task> cutLanes() const {
    // A lane that has waited for a unit of another need not wait for its earlier ones.
    DenseMap<std::pair<size_t, size_t>, size_t> reached;
    std::vector<SmallVector<size_t, 1>> waits(units.size());
    llvm::BitVector endsTask(units.size());
    for (auto [position, unit] : llvm::enumerate(units)) {
      for (size_t predecessor : llvm::reverse(unit.predecessors)) {
        size_t &known = reached[{lanes[position], lanes[predecessor]}];
        if (lanes[predecessor] == lanes[position] || known > predecessor)
          continue;
        known = predecessor + 1;
        waits[position].push_back(predecessor);
        endsTask.set(predecessor);
      }
      if (unit.callsBack)
        endsTask.set(position);
    }

    std::vector<Task> tasks;
    std::vector<int32_t> taskOf(units.size()), latest(laneCount, -1);
    for (auto [position, unit] : llvm::enumerate(units)) {
      int32_t &open = latest[lanes[position]];
      if (open < 0 || unit.callsBack || !waits[position].empty() ||
          endsTask[tasks[open].units.back()]) {
        Task &task = tasks.emplace_back();
        if (open >= 0)
          task.after.push_back(open);
        for (size_t predecessor : waits[position])
          task.after.push_back(taskOf[predecessor]);
        llvm::sort(task.after);
        open = static_cast<int32_t>(tasks.size() - 1);
      }
      tasks[open].units.push_back(position);
      taskOf[position] = open;
    }
    return tasks;
  }

  bool pays(ArrayRef<Task> tasks) const {
    SmallVector<double> ends;
    for (const Task &task : tasks) {
      double end = 0;
      for (int32_t earlier : task.after) {
        bool isSameLane = lanes[tasks[earlier].units.front()] == lanes[task.units.front()];
        end = std::max(end, ends[earlier] + kHandOverCycles / (isSameLane ? 10 : 1));
      }
      for (size_t unit : task.units)
        end += costs[unit];
      ends.push_back(end);
    }
    double saved = llvm::sum_of(costs) - *llvm::max_element(ends) - kHandOverCycles;
    return saved >= std::max(kMinLaneCycles / 2, kMinSavedShare * totalTime);
  }

  void rewrite(ArrayRef<Task> tasks) {
    Operation *end = function.front().getTerminator();
    OpBuilder ir(end);
    for (auto [number, task] : llvm::enumerate(tasks)) {
      host::TaskOp::create(ir, function.getLoc(), number, task.after);
      for (size_t unit : task.units)
        for (Operation *op : units[unit].ops)
          op->moveBefore(end);
    }
    host::JoinOp::create(ir, function.getLoc());
  }

  func::FuncOp function;
  function_ref<Cost(host::LaunchOp)> getKernelCost;
  std::vector<Unit> units;
  /// Of the narrow work alone: each unit's own, and that of the longest path to its end.
  std::vector<double> costs, finishes;
  std::vector<size_t> lanes;
  size_t laneCount = 0;
  double totalTime = 0;
};

} // namespace

void splitIntoTasks(func::FuncOp function, function_ref<Cost(host::LaunchOp)> getKernelCost) {
  TaskSplitter(function, getKernelCost).run();
}

} // namespace headrace::codegen
