#include "Evaluation.h"

#include "headrace/Evaluator/Evaluator.h"

#include <mutex>

namespace headrace::graph {

/// Reading a variable makes the same check.
static bool checksInitialization(Operation *op) {
  if (auto assertion = dyn_cast<dfg::AssertOp>(op))
    return assertion.getCondition().getDefiningOp<dfg::IsInitializedOp>();
  return isa<dfg::IsInitializedOp>(op) &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<dfg::AssertOp>);
}

std::unique_ptr<Evaluation> Evaluation::create(OwningOpRef<ModuleOp> module) {
  auto evaluation = std::make_unique<Evaluation>();
  Block &body = (*module->getOps<func::FuncOp>().begin()).front();
  DenseMap<Value, unsigned> positions;
  for (BlockArgument argument : body.getArguments()) {
    positions.try_emplace(argument, positions.size());
    evaluation->arguments.push_back(dfg::getTensorType(argument));
  }
  double work = 0;
  for (Operation &op : body) {
    if (checksInitialization(&op))
      continue;
    bool isOnVariable = isa<dfg::ReadOp, dfg::AssignOp>(op);
    if (!canEvaluate(&op) && !isOnVariable &&
        !isa<dfg::AssertOp, dfg::RandomDrawOp, dfg::RandomBitsOp, func::ReturnOp>(op))
      return nullptr;
    evaluation->usesVariables |= isOnVariable;
    Instruction &instruction = evaluation->instructions.emplace_back(Instruction{&op});
    for (Value operand : op.getOperands()) {
      if (positions.contains(operand))
        instruction.operands.push_back(positions[operand]);
      else if (!isa<dfg::ControlType>(operand.getType()))
        return nullptr;
    }
    if (op.getNumResults() > 0 && isa<TensorType>(op.getResult(0).getType())) {
      positions.try_emplace(op.getResult(0), positions.size());
      work = std::max(work, estimateWork(&op));
    }
  }
  evaluation->module = std::move(module);
  return work <= kMaxWork ? std::move(evaluation) : nullptr;
}

static Error describeFault(Operation *op, Status status, const Twine &reason) {
  SmallVector<StringRef> nodes = dfg::getNodeNames(op->getLoc());
  return makeError(status, (nodes.empty() ? "" : "node '" + nodes.front().str() + "': ") + reason);
}

static Error giveOutputs(ArrayRef<Array> outputs, Host &host) {
  for (auto [position, output] : llvm::enumerate(outputs)) {
    char *memory =
        host.makeOutput(position, dfg::getTypeName(output.getElementType()), output.getShape())
            .data();
    if (!memory)
      return makeError(Status::ResourceExhausted, "out of memory");
    llvm::copy(output.getBytes(), memory);
  }
  return Error::success();
}

Error Evaluation::run(ArrayRef<Buffer> inputs, headrace_session &variables, SharedState &shared,
                      uint64_t salt, Host &host) const {
  std::unique_lock lock(shared.variablesLock, std::defer_lock);
  if (usesVariables && !lock.try_lock())
    host.unlocked([&] { lock.lock(); });
  SmallVector<Array, 8> values, operands;
  for (auto [type, input] : llvm::zip(arguments, inputs)) {
    Array &value = values.emplace_back(type);
    std::copy_n(static_cast<const char *>(input.data), value.getBytes().size(), value.data());
  }
  for (const auto &[op, positions] : instructions) {
    operands.clear();
    for (unsigned position : positions)
      operands.push_back(values[position]);
    int status = HEADRACE_OK;
    if (isa<dfg::CoreOp>(op)) {
      values.push_back(evaluate(op, operands));
    } else if (auto assertion = dyn_cast<dfg::AssertOp>(op)) {
      if (operands.front().getInt(0) == 0)
        return describeFault(op, Status::InvalidArgument, assertion.getMessage());
    } else if (auto draw = dyn_cast<dfg::RandomDrawOp>(op)) {
      values.emplace_back(draw.getResult().getType())
          .setInt(0, static_cast<int64_t>(salt + shared.randomRuns++));
    } else if (auto read = dyn_cast<dfg::ReadOp>(op)) {
      Array &value = values.emplace_back(dfg::getTensorType(read));
      status = headrace_session_read(&variables, read.getVariable().str().c_str(), value.data(),
                                     value.getBytes().size());
    } else if (auto assignment = dyn_cast<dfg::AssignOp>(op)) {
      status = headrace_session_set(&variables, assignment.getVariable().str().c_str(),
                                    operands.front().data(), operands.front().getBytes().size());
    }
    if (status != HEADRACE_OK)
      return describeFault(op, Status::FailedPrecondition, headrace_last_error());
  }
  // Making an output can run the host's own code.
  lock = {};
  // The last instruction is the return.
  return giveOutputs(operands, host);
}

} // namespace headrace::graph
