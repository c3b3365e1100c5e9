#include "Chains.h"

#include "Outliner.h"
#include "headrace/Dialect/Host/IR/Host.h"

#include <map>
#include <set>

namespace headrace::codegen {

/// Bounds the work of finding a chain, and the size of its code.
static constexpr size_t kMaxStages = 12;

namespace {

struct Chain {
  /// Last first.
  SmallVector<host::LaunchOp> launches;
  SmallVector<ChainStage, 0> stages;
  /// The views between the launches.
  SmallVector<Operation *> views;
  int64_t gain = 0;
};

class ChainFinder {
public:
  ChainFinder(SymbolTable &symbols, ChainJudge judge) : symbols(symbols), judge(judge) {}

  /// The best chain that ends with `last`.
  Chain find(host::LaunchOp last) {
    Chain best;
    if (!analyze(last))
      return best;
    Shape shape = countBlocks(last);
    for (size_t count = 0; count <= shape.size(); ++count) {
      if (count > 0 && shape[count - 1] == 1)
        continue;
      if (Chain chain = grow(last, product(ArrayRef(shape).take_front(count)));
          chain.gain > best.gain)
        best = std::move(chain);
    }
    return best;
  }

private:
  /// Null for a kernel that cannot be a stage.
  const Kernel *analyze(host::LaunchOp launch) {
    auto [entry, isNew] = kernels.try_emplace(launch.getKernel());
    auto function = symbols.lookup<func::FuncOp>(launch.getKernel());
    if (isNew && !function.isExternal() && function.getOps<host::LaunchOp>().empty())
      if (Stage stage = Stage::of(function); stage.stored.getDefiningOp<linalg::GenericOp>())
        entry->second.emplace(stage);
    return entry->second && launch.getDest().getDefiningOp<tensor::EmptyOp>() ? &*entry->second
                                                                              : nullptr;
  }

  /// The result's shape, in blocks for a kernel that has them.
  Shape countBlocks(host::LaunchOp launch) {
    Shape shape = host::getShape(launch);
    for (auto [size, block] : llvm::zip(shape, analyze(launch)->getBlock()))
      if (block > 1)
        size = size.isConstant() ? llvm::divideCeilSigned(size.getConstantTerm(), block)
                                 : IndexExpr::unknown();
    return shape;
  }

  bool addStage(Chain &chain, host::LaunchOp launch, const IndexExpr &rows) {
    const Kernel *analysis = analyze(launch);
    if (!analysis)
      return false;
    Shape shape = countBlocks(launch), elements = host::getShape(launch);
    for (size_t count = 0; count <= shape.size(); ++count) {
      // Only the last stage may scatter a row over its result.
      if (count > 0 && !chain.stages.empty() && shape[count - 1] != elements[count - 1])
        break;
      if (product(ArrayRef(shape).take_front(count)) != rows)
        continue;
      Kernel &kernel = chain.stages.emplace_back(ChainStage{*analysis}).kernel;
      kernel.rowLoops = count;
      kernel.mergeLoops();
      chain.launches.push_back(launch);
      return true;
    }
    return false;
  }

  static bool isReadByBlocks(const Kernel &kernel, unsigned parameter) {
    auto promised = kernel.root->getAttrOfType<IntegerAttr>(host::kRowLoopsAttr);
    return promised && kernel.rowLoops <= promised.getInt() &&
           llvm::any_of(
               linalg::GenericOp(kernel.root).getOps<tensor::ExtractOp>(),
               [&](tensor::ExtractOp read) {
                 return cast<BlockArgument>(host::skipViews(read.getTensor())).getArgNumber() ==
                        parameter;
               });
  }

  /// Checks the reads of a stage's parameter. Every row is in bounds, so an offset that moves by a
  /// row's length from row to row stays inside its row.
  static bool readsOwnRow(ChainStage &stage, unsigned parameter) {
    const Kernel &kernel = stage.kernel;
    if (!kernel.getBlock().empty())
      return isReadByBlocks(kernel, parameter);
    if (llvm::any_of(kernel.getLoops(0, kernel.rowLoops),
                     [&](unsigned loop) { return kernel.isFixed[loop]; }))
      return false;
    stage.readsInStep &= kernel.isLinear;
    for (const auto *accesses : {&kernel.reducedAccesses, &kernel.otherAccesses}) {
      ArrayRef<IndexExpr> loops = kernel.loops;
      if (accesses == &kernel.otherAccesses)
        loops = loops.take_front(kernel.parallelLoops);
      for (const Kernel::Access &access : *accesses) {
        if (cast<BlockArgument>(host::skipViews(access.tensor)).getArgNumber() != parameter)
          continue;
        IndexExpr size = product(host::getShape(access.tensor));
        IndexExpr rows = product(loops.take_front(kernel.rowLoops));
        for (unsigned loop : kernel.getLoops(0, kernel.rowLoops))
          if (access.strides[loop] * product(loops.take_front(loop + 1)) != size)
            return false;
        if (size == rows)
          continue;
        stage.readsInStep &= size == product(loops);
        for (unsigned loop : kernel.getLoops(kernel.rowLoops, loops.size()))
          stage.readsInStep &= access.strides[loop] == product(loops.drop_front(loop + 1));
      }
    }
    return true;
  }

  static bool isReadByRows(Chain &chain, Value tensor) {
    return llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
      if (auto view = dyn_cast<host::ViewOp>(use.getOwner())) {
        chain.views.push_back(view);
        return isReadByRows(chain, view);
      }
      const auto *user = llvm::find(chain.launches, use.getOwner());
      return user != chain.launches.end() && use.getOperandNumber() > 0 &&
             readsOwnRow(chain.stages[user - chain.launches.begin()], use.getOperandNumber() - 1);
    });
  }

  Chain grow(host::LaunchOp last, const IndexExpr &rows) {
    Chain chain, best;
    if (!addStage(chain, last, rows) || !judge(chain.stages))
      return best;
    // A producer is decided after all its users.
    auto isLater = [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); };
    std::set<Operation *, decltype(isLater)> producers;
    auto addProducers = [&](host::LaunchOp launch) {
      for (Value argument : launch.getArguments())
        if (auto producer = host::skipViews(argument).getDefiningOp<host::LaunchOp>();
            producer && producer->getBlock() == last->getBlock())
          producers.insert(producer);
    };
    addProducers(last);
    while (!producers.empty() && chain.stages.size() < kMaxStages) {
      auto producer = cast<host::LaunchOp>(producers.extract(producers.begin()).value());
      Chain longer = chain;
      if (!isReadByRows(longer, producer) || !addStage(longer, producer, rows))
        continue;
      std::optional<int64_t> gain = judge(longer.stages);
      if (!gain)
        continue;
      longer.gain = *gain;
      chain = std::move(longer);
      if (chain.gain > best.gain)
        best = chain;
      addProducers(producer);
    }
    return best;
  }

  SymbolTable &symbols;
  ChainJudge judge;
  std::map<StringRef, std::optional<Kernel>> kernels;
};

} // namespace

void formChains(ModuleOp module, ChainJudge judge) {
  SymbolTable symbols(module);
  ChainFinder finder(symbols, judge);
  SmallVector<host::LaunchOp> launches;
  for (auto function : module.getOps<func::FuncOp>())
    if (!host::isKernel(function))
      function.walk([&](host::LaunchOp launch) { launches.push_back(launch); });

  // All are found before any is built, which keeps the order of the ops quick to ask for.
  DenseSet<Operation *> taken;
  std::vector<FusionGroup> groups;
  for (host::LaunchOp launch : llvm::reverse(launches)) {
    Chain chain = taken.contains(launch) ? Chain() : finder.find(launch);
    if (chain.gain == 0)
      continue;
    FusionGroup &group = groups.emplace_back(chain.views);
    for (auto [member, stage] : llvm::zip(chain.launches, chain.stages)) {
      member->setAttr(host::kRowLoopsAttr,
                      Builder(module).getI64IntegerAttr(stage.kernel.rowLoops));
      taken.insert(member);
      group.push_back(member);
    }
    llvm::sort(group, [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); });
  }
  for (auto [number, group] : llvm::enumerate(llvm::reverse(groups))) {
    group.front()->replaceAllUsesWith(outline(group, "rows_" + Twine(number), symbols));
    for (Operation *op : group) {
      Operation *dest = isa<host::LaunchOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
      op->erase();
      if (dest && dest->use_empty())
        dest->erase();
    }
  }
}

} // namespace headrace::codegen
