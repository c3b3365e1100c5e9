#include "OpDevices.h"
#include "SizeValues.h"
#include "headrace/Dialect/DFG/IR/DeviceName.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"

#include <map>

namespace headrace::dfg {

#define GEN_PASS_DEF_PARTITION
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

namespace {

/// Each device starts with a copy of the whole function, in which the values of the other devices
/// are received. What it does not need is then dead code, and the receives that are left say what
/// must be sent.
class Partitioner {
public:
  Partitioner(func::FuncOp whole, SizeValues sizes)
      : whole(whole), sizes(std::move(sizes)), devices(findOpDevices(whole)), ir(whole) {
    orderEffectsAcrossDevices(whole, devices);
    whole.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (devices.contains(op))
        placed.push_back(op);
    });
    // Whoever receives a tensor needs its sizes too.
    for (Operation *op : placed)
      for (Value result : op->getResults())
        if (result.getType().isIndex() || isUsedElsewhere(result))
          channels.try_emplace(result, channels.size());
  }

  /// In order of task, with a task's CPU before its GPUs.
  SmallVector<func::FuncOp> makeParts(int64_t taskCount) {
    std::map<DeviceName, StringAttr> used;
    for (StringAttr device : DenseSet<StringAttr>(llvm::from_range, devices.values()))
      used[*DeviceName::parse(device)] = device;
    for (int64_t task = 0; task < taskCount; ++task)
      if (auto next = used.lower_bound({task}); next == used.end() || next->first.task != task)
        used[{task, "CPU", 0}] = ir.getStringAttr(DeviceName{task}.str());
    SmallVector<func::FuncOp> parts;
    for (std::optional<int64_t> previous; const auto &[name, device] : used)
      parts.push_back(
          makePart(device, parts.size(), std::exchange(previous, name.task) != name.task));
    return parts;
  }

  /// Call it once the parts have lost their dead code.
  void addressSends(ArrayRef<func::FuncOp> parts) {
    DenseMap<uint64_t, SmallVector<StringAttr>> receivers;
    for (func::FuncOp part : parts)
      part.walk([&](ReceiveOp receive) {
        receivers[receive.getChannel()].push_back(part->getAttrOfType<StringAttr>(kDeviceAttr));
      });
    for (SendOp send : sends) {
      ir.setInsertionPoint(send);
      for (StringAttr device : receivers.lookup(send.getChannel()))
        SendOp::create(ir, send.getLoc(), send.getInput(), device, send.getChannelAttr());
      send.erase();
    }
  }

private:
  bool isUsedElsewhere(Value value) const {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return findDevice(devices, user) != devices.at(value.getDefiningOp());
    });
  }

  /// A size or a flag travels as a tensor of one element.
  void send(Value value, int64_t channel) {
    Location loc = value.getLoc();
    if (value.getType().isInteger(1))
      value = arith::IndexCastUIOp::create(ir, loc, ir.getIndexType(), value);
    if (value.getType().isIndex())
      value = FromSizesOp::create(ir, loc, RankedTensorType::get({1}, ir.getI64Type()), value);
    sends.push_back(SendOp::create(ir, loc, value, "", channel));
  }

  Value receive(Value original, const IRMapping &copies) {
    Location loc = original.getLoc();
    auto dynamic = llvm::map_to_vector(sizes.lookup(original),
                                       [&](Value size) { return copies.lookup(size); });
    Type type = original.getType();
    Value value = ReceiveOp::create(
        ir, loc, isa<TensorType>(type) ? type : RankedTensorType::get({1}, ir.getI64Type()),
        devices.at(original.getDefiningOp()), channels.at(original), dynamic);
    if (isa<TensorType>(type))
      return dynamic.empty() ? value : SizedOp::create(ir, loc, type, value, dynamic);
    value = ToSizeOp::create(ir, loc, value, 0);
    return type.isIndex() ? value : arith::IndexCastUIOp::create(ir, loc, type, value);
  }

  func::FuncOp makePart(StringAttr device, size_t number, bool returns) {
    IRMapping copies;
    ir.setInsertionPoint(whole);
    auto part = cast<func::FuncOp>(ir.clone(*whole, copies));
    part.setName((whole.getName() + "." + Twine(number)).str());
    part->setAttr(kDeviceAttr, device);
    if (!returns) {
      part.front().getTerminator()->setOperands({});
      part.removeResAttrsAttr();
      part.setType(ir.getFunctionType(part.getArgumentTypes(), {}));
    }
    SmallVector<Operation *> foreign;
    for (Operation *op : placed) {
      bool isOwn = devices.at(op) == device;
      ir.setInsertionPointAfter(copies.lookup(op));
      for (Value result : op->getResults()) {
        if (!channels.contains(result))
          continue;
        if (isOwn) {
          send(copies.lookup(result), channels.at(result));
          continue;
        }
        Value received = receive(result, copies);
        copies.lookup(result).replaceAllUsesWith(received);
        copies.map(result, received);
      }
      if (!isOwn)
        foreign.push_back(copies.lookup(op));
    }
    for (Operation *op : llvm::reverse(foreign))
      op->erase();
    return part;
  }

  func::FuncOp whole;
  SizeValues sizes;
  OpDevices devices;
  OpBuilder ir;
  SmallVector<Operation *> placed;
  DenseMap<Value, int64_t> channels;
  SmallVector<SendOp> sends;
};

struct Partition : impl::PartitionBase<Partition> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (!function.isExternal() && failed(split(function)))
        return signalPassFailure();
    getOperation()->removeAttr(kDevicesAttr);
    getOperation()->removeAttr(kVariableDevicesAttr);
  }

private:
  LogicalResult split(func::FuncOp function) {
    if (tasks > 1 && failed(refuseCollectives(function)))
      return failure();
    FailureOr<SizeValues> sizes = computeSizeValues(function);
    if (failed(sizes))
      return failure();
    Partitioner partitioner(function, std::move(*sizes));
    SmallVector<func::FuncOp> parts = partitioner.makeParts(tasks);
    function.erase();
    OpPassManager cleanUp(func::FuncOp::getOperationName());
    cleanUp.addPass(createDeadCodeElimination());
    auto clean = [&](func::FuncOp part) { return succeeded(runPipeline(cleanUp, part)); };
    if (!llvm::all_of(parts, clean))
      return failure();
    partitioner.addressSends(parts);
    return success();
  }

  /// Each rank must issue all the collectives.
  static LogicalResult refuseCollectives(func::FuncOp function) {
    WalkResult walk = function.walk([&](Operation *op) {
      if (!isCollective(op))
        return WalkResult::advance();
      SmallVector<StringRef> nodes = getNodeNames(op->getLoc());
      emitError(op->getLoc(), "node '") << (nodes.empty() ? "" : nodes.front())
                                        << "': a graph that names tasks cannot have collectives";
      return WalkResult::interrupt();
    });
    return failure(walk.wasInterrupted());
  }
};

} // namespace
} // namespace headrace::dfg
