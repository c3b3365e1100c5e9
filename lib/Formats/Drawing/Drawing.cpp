#include "headrace/Formats/Drawing.h"

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/DFG/IR/Origin.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/JSON.h"

namespace headrace {

std::string toPrintable(StringRef text) {
  constexpr size_t kMaxBytes = 1000;
  std::string kept = text.take_front(kMaxBytes).str() + (text.size() > kMaxBytes ? "..." : "");
  std::ranges::replace_if(kept, [](unsigned char c) { return c < 0x20 || c == 0x7F; }, ' ');
  return llvm::json::isUTF8(kept) ? kept : llvm::json::fixUTF8(kept);
}

std::string describeOp(Operation *op) {
  if (auto node = dyn_cast<dfg::NodeOp>(op))
    return toPrintable(node.getOpType());
  if (auto call = dyn_cast<plugin::CallOp>(op))
    return toPrintable(call.getOpType());
  if (auto unary = dyn_cast<dfg::UnaryOp>(op))
    return stringifyEnum(unary.getKind()).str();
  if (auto binary = dyn_cast<dfg::BinaryOp>(op))
    return stringifyEnum(binary.getKind()).str();
  OperationName name = op->getName();
  return toPrintable(name.getDialectNamespace() == "dfg" ? name.stripDialect()
                                                         : name.getStringRef());
}

SmallVector<StringRef> Drawing::Box::getScopes() const {
  constexpr size_t kMaxDepth = 16;
  SmallVector<StringRef> scopes;
  if (!sources.empty())
    StringRef(sources.front()).split(scopes, '/', kMaxDepth, /*KeepEmpty=*/false);
  if (!scopes.empty())
    scopes.pop_back();
  return scopes;
}

static Drawing::Kind classify(Operation *op) {
  using Kind = Drawing::Kind;
  if (auto node = dyn_cast<dfg::NodeOp>(op))
    return llvm::StringSwitch<Kind>(node.getOpType())
        .Cases({"Placeholder", "_Arg", "_Retval"}, Kind::Port)
        .Case("Const", Kind::Constant)
        .Cases({"Variable", "VariableV2", "VarHandleOp"}, Kind::State)
        .Default(Kind::Op);
  if (op->hasTrait<OpTrait::ConstantLike>())
    return Kind::Constant;
  return isa<dfg::FeedOp, dfg::FetchOp>(op)          ? Kind::Port
         : isa<host::LaunchOp, plugin::LaunchOp>(op) ? Kind::Kernel
         : op->hasAttr("variable")                   ? Kind::State
                                                     : Kind::Op;
}

/// Sizes, and memory that holds nothing yet, would bury the flow of the tensors.
static bool isBookkeeping(Operation *op) {
  if (isa<host::HostDialect>(op->getDialect()))
    return isa<host::ViewOp, host::WorkspaceOp, host::OutputOp, host::HeapOp>(op) ||
           (op->getNumResults() == 0 && !isa<host::AssignOp>(op));
  return isa<tensor::EmptyOp, cf::AssertOp>(op) || (isa<arith::ArithDialect>(op->getDialect()) &&
                                                    !isa<TensorType>(op->getResult(0).getType()));
}

namespace {

class DrawingBuilder {
public:
  explicit DrawingBuilder(Operation *holder) : holder(holder) {
    holder->walk([&](Operation *op) {
      hasTensors |= llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
    });
  }

  Drawing run() {
    if (auto symbol = dyn_cast<SymbolOpInterface>(holder))
      drawing.title = toPrintable(symbol.getName());
    for (Region &region : holder->getRegions())
      addBoxes(region);
    // The nodes of a graph come in any order, so the arrows wait for all the boxes.
    for (auto [value, box] : uses)
      addArrows(value, box);
    return std::move(drawing);
  }

private:
  size_t addBox(Drawing::Box box, Location loc) {
    if (box.name.empty())
      box.sources = llvm::map_to_vector<1>(dfg::getNodeNames(loc), toPrintable);
    else
      box.sources = {box.name};
    box.regions = regions;
    drawing.boxes.push_back(std::move(box));
    return drawing.boxes.size() - 1;
  }

  size_t addPort(StringAttr name, const Twine &otherwise) {
    Drawing::Box port{Drawing::Kind::Port};
    (name ? port.name : port.op) = toPrintable(name ? name.str() : otherwise.str());
    return addBox(port, UnknownLoc::get(holder->getContext()));
  }

  void addBoxes(Region &region) {
    std::string owner = regions.empty() ? "" : drawing.regionNames[regions.back()] + ", ";
    for (Block &block : region) {
      auto function = dyn_cast<FunctionOpInterface>(region.getParentOp());
      for (BlockArgument argument : block.getArguments()) {
        unsigned position = argument.getArgNumber();
        StringAttr name = function && block.isEntryBlock()
                              ? function.getArgAttrOfType<StringAttr>(position, dfg::kNameAttr)
                              : nullptr;
        if (!hasTensors || !argument.getType().isIndex())
          boxes[argument] = addPort(name, owner + "argument " + Twine(position));
      }
      for (Operation &op : block)
        add(&op);
    }
  }

  void add(Operation *op) {
    if (auto exit = dyn_cast<func::ReturnOp>(op)) {
      for (auto [i, result] : llvm::enumerate(exit.getOperands()))
        uses.emplace_back(
            result, addPort(exit.getParentOp().getResultAttrOfType<StringAttr>(i, dfg::kNameAttr),
                            "result " + Twine(i)));
      return;
    }
    if (hasTensors && op->getDialect() && isBookkeeping(op))
      return;
    size_t box = addBox(describe(op), op->getLoc());
    for (Value result : op->getResults())
      boxes[result] = box;
    for (Value operand : op->getOperands())
      uses.emplace_back(operand, box);

    // These regions compute one element, and may read other tensors for it.
    if (isa<linalg::LinalgOp, tensor::PadOp>(op)) {
      SetVector<Value> read;
      op->walk([&](tensor::ExtractOp extract) { read.insert(extract.getTensor()); });
      for (Value tensor : read)
        uses.emplace_back(tensor, box);
      return;
    }
    for (Region &region : op->getRegions()) {
      if (region.empty())
        continue;
      regions.push_back(drawing.regionNames.size());
      drawing.regionNames.push_back(nameRegion(region));
      addBoxes(region);
      // What a body yields is what its op gives.
      if (region.back().mightHaveTerminator() && !isa<FunctionOpInterface>(op))
        drawing.arrows.push_back({drawing.boxes.size() - 1, box});
      regions.pop_back();
    }
  }

  static std::string nameRegion(Region &region) {
    Operation *op = region.getParentOp();
    bool isFirst = region.getRegionNumber() == 0;
    if (isa<dfg::IfOp, scf::IfOp>(op))
      return isFirst ? "if: then" : "if: else";
    if (isa<dfg::WhileOp, scf::WhileOp>(op))
      return isFirst ? "while: condition" : "while: body";
    return describeOp(op);
  }

  static Drawing::Box describe(Operation *op) {
    Drawing::Box box{classify(op), "", describeOp(op)};
    if (StringAttr device = dfg::Origin::of(op->getLoc()).device)
      box.device = toPrintable(device);
    if (auto node = dyn_cast<dfg::NodeOp>(op)) {
      box.name = toPrintable(node.getNodeName());
      box.device = toPrintable(node.getDevice().value_or(""));
    } else if (auto launch = dyn_cast<host::LaunchOp>(op)) {
      box.op = toPrintable(launch.getKernel());
    } else if (auto foreign = dyn_cast<plugin::LaunchOp>(op)) {
      box.op = toPrintable(foreign.getSymbol());
    } else if (auto name = op->getAttrOfType<StringAttr>("tensor_name")) {
      box.name = toPrintable(name);
    } else if (auto variable = op->getAttrOfType<StringAttr>("variable")) {
      box.name = toPrintable(variable);
    }
    return box;
  }

  /// An op that is not drawn passes on the arrows of its operands.
  void addArrows(Value value, size_t to) {
    Drawing::Arrow arrow{0, to, "", isa<dfg::ControlType>(value.getType())};
    if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      arrow.shape = toString(toShape(type.getShape()));
    if (auto found = boxes.find(host::skipViews(value)); found != boxes.end()) {
      arrow.from = found->second;
      drawing.arrows.push_back(arrow);
      return;
    }
    // The host computes a condition from the elements that it has read.
    SetVector<Value> scalars;
    if (value.getType().isInteger())
      scalars.insert(value);
    for (size_t next = 0; next < scalars.size(); ++next) {
      if (auto found = boxes.find(scalars[next]); found != boxes.end())
        drawing.arrows.push_back({found->second, to});
      else if (Operation *producer = scalars[next].getDefiningOp())
        scalars.insert_range(producer->getOperands());
    }
  }

  Operation *holder;
  bool hasTensors = false;
  Drawing drawing;
  DenseMap<Value, size_t> boxes;
  SmallVector<std::pair<Value, size_t>> uses;
  SmallVector<size_t, 0> regions;
};

} // namespace

Drawing Drawing::of(Operation *holder) { return DrawingBuilder(holder).run(); }

} // namespace headrace
