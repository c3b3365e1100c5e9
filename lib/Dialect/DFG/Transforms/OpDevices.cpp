#include "OpDevices.h"

#include "headrace/Dialect/DFG/IR/DeviceName.h"
#include "headrace/Dialect/DFG/IR/Origin.h"

namespace headrace::dfg {

namespace {

class DeviceFinder {
public:
  explicit DeviceFinder(func::FuncOp function)
      : homes(function->getParentOp()->getAttrOfType<DictionaryAttr>(kVariableDevicesAttr)),
        fallback(StringAttr::get(function.getContext(), DeviceName().str())) {
    function.walk([&](Operation *op) {
      if (isCollective(op) && !issuer)
        issuer = toMemory(Origin::of(op->getLoc()).device);
    });
  }

  void visit(Block &block) {
    for (Operation &op : block) {
      if (op.getNumRegions() == 0) {
        if (StringAttr device = choose(&op))
          devices[&op] = device;
        continue;
      }
      llvm::SmallSetVector<StringAttr, 2> inner;
      op.walk([&](Operation *part) {
        if (part->getNumRegions() == 0 && !isRepeated(part) && !isView(part))
          if (StringAttr device = getWanted(part))
            inner.insert(device);
      });
      if (inner.size() < 2)
        devices[&op] = inner.empty() ? choose(&op) : inner.front();
      else
        for (Region &region : op.getRegions())
          visit(region.front());
    }
  }

  OpDevices devices;

private:
  /// A check of sizes guards memory, so each device makes it.
  static bool isRepeated(Operation *op) {
    if (auto assertion = dyn_cast<AssertOp>(op))
      return !isa<TensorType>(assertion.getCondition().getType()) &&
             !assertion.getCondition().getDefiningOp<IsInitializedOp>();
    return isa<ConstantOp, DimOp, FromSizesOp, ToSizeOp, YieldOp, func::ReturnOp>(op) ||
           isa<arith::ArithDialect>(op->getDialect());
  }

  static bool isView(Operation *op) { return isa<BroadcastOp, ReshapeOp, SizedOp>(op); }

  StringAttr toMemory(StringAttr device) {
    StringAttr &memory = memories[device];
    if (device && !memory)
      if (std::optional<DeviceName> name = DeviceName::parse(device))
        memory = StringAttr::get(device.getContext(), name->getMemory().str());
    return memory;
  }

  /// The device of the op's variable or node, or null.
  StringAttr getWanted(Operation *op) {
    if (isCollective(op))
      return issuer ? issuer : fallback;
    if (auto assertion = dyn_cast<AssertOp>(op))
      if (auto test = assertion.getCondition().getDefiningOp<IsInitializedOp>())
        op = test;
    if (!isa<ReadOp, AssignOp, IsInitializedOp>(op))
      return toMemory(Origin::of(op->getLoc()).device);
    StringAttr home =
        homes ? homes.getAs<StringAttr>(op->getAttrOfType<StringAttr>("variable")) : nullptr;
    return home ? toMemory(home) : fallback;
  }

  StringAttr choose(Operation *op) {
    if (isRepeated(op))
      return {};
    auto getDevice = [&](Value operand) { return devices.lookup(operand.getDefiningOp()); };
    if (isa<SizedOp>(op) || (isView(op) && !getDevice(op->getOperand(0))))
      return getDevice(op->getOperand(0));
    if (StringAttr wanted = getWanted(op))
      return wanted;
    for (Value operand : op->getOperands())
      if (StringAttr device = getDevice(operand))
        return device;
    return fallback;
  }

  DictionaryAttr homes;
  StringAttr fallback;
  /// It runs all the collectives, which must be issued in one order.
  StringAttr issuer;
  DenseMap<Attribute, StringAttr> memories;
};

} // namespace

StringAttr findDevice(const OpDevices &devices, Operation *op) {
  for (; op; op = op->getParentOp())
    if (StringAttr device = devices.lookup(op))
      return device;
  return {};
}

OpDevices findOpDevices(func::FuncOp function) {
  DeviceFinder finder(function);
  finder.visit(function.front());
  return std::move(finder.devices);
}

} // namespace headrace::dfg
