#include "TaskFrame.h"

namespace headrace::codegen {

TaskFrame::TaskFrame(func::FuncOp function, const TaskOrder &order)
    : order(order), imports(order.getTasks().size() + 1) {
  size_t count = order.getTasks().size();
  for (size_t part = 0; count > 0 && part <= count; ++part) {
    Operation *start = part < count ? order.getTasks()[part] : order.getEnd(count - 1);
    Operation *end = part < count ? order.getEnd(part) : function.front().getTerminator();
    for (Operation &top : llvm::make_range(start->getIterator(), end->getIterator())) {
      top.walk([&](Operation *op) {
        for (Value operand : op->getOperands()) {
          Operation *source = operand.getDefiningOp();
          if (operand.getParentBlock() != &function.front() ||
              (source && start->isBeforeInBlock(source)))
            continue;
          // The part after the tasks is in the same function as that before them.
          if (part < count || (source && order.findTask(source)))
            import(operand, part);
        }
      });
    }
  }
}

Value TaskFrame::getAddressSource(Value value) {
  for (Value earlier = value; earlier;) {
    value = earlier;
    earlier = !value.getDefiningOp()
                  ? Value()
                  : llvm::TypeSwitch<Operation *, Value>(value.getDefiningOp())
                        .Case([](host::ViewOp view) { return view.getSource(); })
                        .Case<host::LaunchOp, host::CopyOp>([](auto op) { return op.getDest(); })
                        .Default(Value());
  }
  return value;
}

void TaskFrame::import(Value value, size_t part) {
  if (imports[part].contains(value))
    return;
  Operation *op = value.getDefiningOp();
  if (Value source = getAddressSource(value); source != value) {
    import(source, part);
  } else if (isa_and_present<arith::ConstantOp, host::WorkspaceOp, host::OutputOp,
                             host::VariableOp>(op)) {
    for (Value operand : op->getOperands())
      import(operand, part);
  } else {
    words.try_emplace(value, words.size());
  }
  imports[part].insert(value);
}

std::optional<int64_t> TaskFrame::findWord(Value value) const {
  auto found = words.find(value);
  return found == words.end() ? std::nullopt : std::optional(found->second);
}

SmallVector<int32_t> TaskFrame::describeGraph() const {
  std::vector<SmallVector<int32_t, 2>> successors(order.getTasks().size());
  for (host::TaskOp task : order.getTasks())
    for (int32_t earlier : task.getAfter())
      successors[earlier].push_back(static_cast<int32_t>(task.getNumber()));
  SmallVector<int32_t> table, listed;
  for (auto [position, own] : llvm::enumerate(successors)) {
    host::TaskOp task = order.getTasks()[position];
    for (size_t field : {task.getAfter().size(), listed.size(), own.size()})
      table.push_back(static_cast<int32_t>(field));
    listed.append(own);
  }
  table.append(listed);
  return table;
}

bool cutIntoPieces(func::FuncOp function) {
  constexpr size_t kLaunchesInPiece = 1000;
  auto launches = llvm::to_vector(function.getOps<host::LaunchOp>());
  if (launches.size() < 2 * kLaunchesInPiece || !function.getOps<host::TaskOp>().empty())
    return false;
  SmallVector<int32_t, 1> previous;
  for (size_t first = 0; first < launches.size(); first += kLaunchesInPiece) {
    OpBuilder ir(launches[first]);
    auto number = static_cast<int32_t>(first / kLaunchesInPiece);
    host::TaskOp::create(ir, function.getLoc(), number, previous);
    previous = {number};
  }
  OpBuilder ir(function.front().getTerminator());
  host::JoinOp::create(ir, function.getLoc());
  return true;
}

} // namespace headrace::codegen
