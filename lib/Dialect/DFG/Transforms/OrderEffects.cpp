#include "OpDevices.h"
#include "headrace/Dialect/DFG/IR/Origin.h"

namespace headrace::dfg {

namespace {

class EffectOrderer {
public:
  EffectOrderer(func::FuncOp function, OpDevices &devices)
      : devices(devices), order(readOrder(function)), ir(function) {}

  void visit(Block &block) {
    llvm::MapVector<StringAttr, SmallVector<Effects, 0>> earlier;
    // For two devices: how many of the second's effects the first has waited for.
    DenseMap<std::pair<StringAttr, StringAttr>, size_t> awaited;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      llvm::MapVector<StringAttr, Effects> own = findEffects(op);
      for (const auto &[device, effects] : own) {
        llvm::BitVector ancestors = effects.calls ? findAncestors(op) : llvm::BitVector();
        for (const auto &[other, list] : earlier) {
          size_t &known = awaited[{device, other}];
          if (other == device || (!effects.assigns && !effects.calls))
            continue;
          for (size_t count = list.size(); count > known; --count)
            if (mustWait(effects, list[count - 1], ancestors))
              addWait(list[(known = count) - 1].op, other, op, device);
        }
      }
      for (const auto &[device, effects] : own)
        earlier[device].push_back(effects);
      if (!devices.contains(op))
        for (Region &region : op->getRegions())
          visit(region.front());
    }
  }

private:
  /// What an op, with those inside it, does on one device.
  struct Effects {
    Operation *op = nullptr;
    bool asserts = false, assigns = false, calls = false;
  };

  llvm::MapVector<StringAttr, Effects> findEffects(Operation *op) const {
    llvm::MapVector<StringAttr, Effects> found;
    op->walk([&](Operation *inner) {
      if (!isa<AssertOp, AssignOp, CustomCallOp>(inner))
        return;
      if (StringAttr device = findDevice(devices, inner)) {
        Effects &effects = found[device];
        effects = {op, effects.asserts || isa<AssertOp>(inner),
                   effects.assigns || isa<AssignOp>(inner),
                   effects.calls || isa<CustomCallOp>(inner)};
      }
    });
    return found;
  }

  /// The points up to the op's own. It is empty if the graph does not tell.
  llvm::BitVector findAncestors(Operation *op) const {
    int32_t own = Origin::of(op->getLoc()).point;
    if (own < 0 || own >= std::ssize(order))
      return {};
    llvm::BitVector ancestors(order.size());
    ancestors.set(own);
    for (int point = own; point >= 0; point = ancestors.find_prev(point))
      for (int32_t predecessor : order[point])
        ancestors.set(predecessor);
    return ancestors;
  }

  static bool mustWait(const Effects &later, const Effects &earlier,
                       const llvm::BitVector &ancestors) {
    if (later.assigns && (earlier.asserts || earlier.calls))
      return true;
    auto point = static_cast<size_t>(Origin::of(earlier.op->getLoc()).point);
    return later.calls && (earlier.assigns || point >= ancestors.size() || ancestors[point]);
  }

  void addWait(Operation *earlier, StringAttr from, Operation *later, StringAttr on) {
    ir.setInsertionPointAfter(earlier);
    auto type = RankedTensorType::get({}, ir.getI1Type());
    Operation *flag = ConstantOp::create(ir, earlier->getLoc(), DenseElementsAttr::get(type, true));
    devices[flag] = from;
    ir.setInsertionPoint(later);
    devices[AssertOp::create(ir, later->getLoc(), flag->getResult(0),
                             ir.getStringAttr("another device has failed"), ValueRange())] = on;
  }

  OpDevices &devices;
  std::vector<ArrayRef<int32_t>> order;
  OpBuilder ir;
};

} // namespace

void orderEffectsAcrossDevices(func::FuncOp function, OpDevices &devices) {
  EffectOrderer(function, devices).visit(function.front());
}

} // namespace headrace::dfg
