#include "Call.h"
#include "Evaluation.h"
#include "SessionRuntime.h"
#include "Workbench.h"
#include "headrace/OpLibrary/Registry.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::graph {

/// A step is compiled for this many sets of shapes before the sizes that vary become symbolic.
static constexpr size_t kMaxSpecializations = 3;

struct Step::Evaluated {
  std::shared_ptr<Workbench> bench;
  std::unique_ptr<Evaluation> evaluation;
  bool isSalted;
};

struct Step::Variant {
  ~Variant() {
    for (const Part &part : parts.own) {
      if (std::shared_ptr<Session::Runtime> owner = runtime.lock())
        headrace_session_remove_model(owner->variables, &part.model.getDescriptor());
      if (part.gpu)
        headrace_device_unload(part.gpu->context.get(), &part.model.getDescriptor());
    }
  }

  Parts parts;
  bool isSalted, usesVariables, writesVariables;
  std::weak_ptr<Session::Runtime> runtime;
};

Expected<Step> Step::create(std::shared_ptr<Session> session, const Graph &graph,
                            Subgraph subgraph) {
  SmallVector<Input> inputs;
  for (auto [tensor, isUsed] : llvm::zip(subgraph.request.feeds, subgraph.isFeedUsed)) {
    auto type = cast<TensorType>(tensor.getType());
    Input &input = inputs.emplace_back(
        Input{getTensorName(tensor), dfg::getTypeName(type.getElementType()), {}, isUsed});
    if (type.hasRank())
      input.shape.emplace(type.getShape());
    if (isUsed && !dfg::isElementType(type.getElementType()))
      return makeError(Status::Unimplemented, "cannot feed '" + input.name + "': tensors of type " +
                                                  input.elementType + " are not supported");
  }
  if (subgraph.nodes.empty() && subgraph.request.fetches.empty())
    return Step(std::move(session), std::move(inputs), nullptr);
  Expected<std::optional<Gpu>> gpu = session->placement.openDefaultGpu();
  if (!gpu)
    return gpu.takeError();
  Expected<Ranks> ranks = session->placement.findRanks(graph.getOp()->getParentOfType<ModuleOp>());
  if (!ranks)
    return ranks.takeError();
  Step step(std::move(session), std::move(inputs),
            [library = graph.getLibrary(),
             subgraph = std::move(subgraph)](MLIRContext *context, ArrayRef<dfg::Feed> feeds) {
              ModuleCopier copier(*library, context);
              copier.addEntry("main", subgraph, feeds);
              return copier.finish();
            });
  step.gpu = *gpu;
  step.ranks = *ranks;
  return step;
}

Error Step::checkShapes(ArrayRef<Buffer> values) const {
  for (auto [input, value] : llvm::zip(inputs, values)) {
    if (input.shape && failed(verifyCompatibleShape(*input.shape, value.shape)))
      return makeError(Status::WrongValue, "cannot feed a value of shape " +
                                               toString(toShape(value.shape)) + " for tensor '" +
                                               input.name + "', which has shape " +
                                               toString(toShape(*input.shape)));
    if (!dfg::isWithinLimits(value.shape))
      return makeError(Status::WrongValue, "the value for tensor '" + input.name +
                                               "' has over 32 dimensions or 2^40 elements");
  }
  return Error::success();
}

/// Makes symbolic each size that has differed. Equal sizes share a symbol, which spares the checks
/// that they agree. Sizes 0 and 1 stay, because they change what broadcasts and squeezes do.
Step::Key Step::generalize(const Key &exact) const {
  Key key = exact;
  SmallVector<bool, 16> varies(key.size()), isRank(key.size());
  for (size_t i = 0; i < key.size(); i += exact[i] + 1)
    isRank[i] = true;
  for (const Key &other : llvm::make_first_range(variants)) {
    bool hasSameRanks = other.size() == key.size();
    for (size_t i = 0; hasSameRanks && i < key.size(); ++i)
      hasSameRanks = !isRank[i] || other[i] == key[i];
    for (size_t i = 0; hasSameRanks && i < key.size(); ++i)
      varies[i] |= other[i] != key[i];
  }
  SmallVector<int64_t> sizes;
  for (auto [size, isOpen] : llvm::zip(key, varies)) {
    if (!isOpen || size < 2)
      continue;
    if (!llvm::is_contained(sizes, size))
      sizes.push_back(size);
    size = HEADRACE_SYMBOLIC_SIZE(llvm::find(sizes, size) - sizes.begin());
  }
  return key;
}

SmallVector<dfg::Feed> Step::toFeeds(ArrayRef<int64_t> key) const {
  SmallVector<dfg::Feed> feeds;
  for (const Input &input : inputs) {
    if (!input.isUsed)
      continue;
    dfg::Feed &feed = feeds.emplace_back(dfg::Feed{input.name, {}, {}, input.elementType});
    feed.shape.emplace();
    for (int64_t rank = key.consume_front(); rank > 0; --rank) {
      int64_t size = key.consume_front();
      feed.shape->push_back(size < 0 ? ShapedType::kDynamic : size);
      if (size < 0)
        feed.symbols.push_back("size" + std::to_string(HEADRACE_SYMBOLIC_SIZE(size)));
    }
  }
  return feeds;
}

namespace {

/// How random nodes without a seed come to differ from one session to the next.
enum class Entropy : uint8_t { None, InRunNumber, InSeeds };

} // namespace

/// Salting the run's number leaves the code the same for every session, and so fit for the disk
/// cache. It would also change the nodes that have seeds, so in their company the others get seeds.
static Entropy addEntropy(ModuleOp module, bool mustBeRepeatable) {
  SmallVector<dfg::NodeOp> unseeded;
  bool hasSeeded = false;
  module.walk([&](dfg::NodeOp node) {
    auto seed = node.getNodeAttrs().getAs<IntegerAttr>("seed");
    auto stream = node.getNodeAttrs().getAs<IntegerAttr>("seed2");
    if (seed && stream && seed.getValue().isZero() && stream.getValue().isZero())
      unseeded.push_back(node);
    else
      hasSeeded |= seed && stream;
  });
  if (unseeded.empty() || !hasSeeded || mustBeRepeatable)
    return unseeded.empty() ? Entropy::None : Entropy::InRunNumber;
  Builder builder(module);
  for (dfg::NodeOp node : unseeded) {
    NamedAttrList attributes(node.getNodeAttrs());
    attributes.set("seed", builder.getI64IntegerAttr(static_cast<int64_t>(drawEntropy())));
    node.setNodeAttrsAttr(attributes.getDictionary(module.getContext()));
  }
  return Entropy::InSeeds;
}

static bool writesVariables(ModuleOp module) {
  bool writes = false;
  module.walk([&](Operation *op) {
    auto node = dyn_cast<dfg::NodeOp>(op);
    const ops::OpEntry *entry = node ? ops::Registry::get().find(node.getOpType()) : nullptr;
    writes |= isa<dfg::AssignOp>(op) || (entry && entry->traits.writesVariables);
  });
  return writes;
}

FailureOr<SmallVector<dfg::DeviceName, 1>> Step::place(ModuleOp module, Host &host) const {
  if (!ranks)
    return SmallVector<dfg::DeviceName, 1>{{0, gpu ? "GPU" : "CPU", gpu ? gpu->ordinal : 0}};
  auto devices = session->placement.apply(module, *ranks);
  if (succeeded(devices) && session->placement.logs)
    host.log(describePlacement(module));
  return devices;
}

Expected<const Step::Variant *> Step::compile(const Key &key, Host &host) {
  Workbench bench;
  OwningOpRef<ModuleOp> module = source(&bench.context, toFeeds(key));
  if (!module)
    return bench.getCompileError();
  Entropy entropy = addEntropy(*module, session->runtime && session->runtime->isRepeatable);
  bool writes = writesVariables(*module);
  FailureOr<SmallVector<dfg::DeviceName, 1>> devices = place(*module, host);
  if (failed(devices))
    return bench.getError(Status::InvalidArgument);
  std::optional<Expected<Parts>> parts;
  host.unlocked([&] {
    parts.emplace(compileParts(std::move(module),
                               {*devices, ranks.value_or(Ranks()), session->placement.allowsTf32,
                                entropy != Entropy::InSeeds},
                               bench));
  });
  if (!*parts)
    return parts->takeError();
  // Another thread may have finished first, and be running its code.
  if (auto found = variants.find(key); found != variants.end() && found->second)
    return found->second.get();
  if (!session->runtime)
    return makeError(Status::Cancelled, "the session has been closed");
  auto variant = std::make_shared<Variant>(**parts, entropy == Entropy::InRunNumber, false, writes,
                                           session->runtime);
  for (const Part &part : variant->parts.own) {
    const headrace_model &model = part.model.getDescriptor();
    if (Error error = toError(headrace_session_add_model(session->runtime->variables, &model)))
      return error;
    variant->usesVariables |= model.variable_count > 0;
    if (part.gpu)
      session->runtime->gpus.emplace(part.gpu->ordinal, *part.gpu);
  }
  return (variants[key] = variant).get();
}

Step::Key Step::getKey(ArrayRef<Buffer> values) const {
  Key exact;
  for (auto [input, value] : llvm::zip(inputs, values)) {
    if (!input.isUsed)
      continue;
    exact.push_back(std::ssize(value.shape));
    exact.append(value.shape.begin(), value.shape.end());
  }
  return exact;
}

Expected<const Step::Variant *> Step::findVariant(ArrayRef<Buffer> values, Host &host) {
  Key exact = getKey(values);
  if (auto found = variants.find(exact); found != variants.end())
    return found->second.get();
  Key general = variants.size() < kMaxSpecializations ? exact : generalize(exact);
  if (general == exact)
    return compile(exact, host);

  auto found = variants.find(general);
  if (found != variants.end())
    return found->second ? found->second.get() : compile(exact, host);
  Expected<const Variant *> symbolic = compile(general, host);
  if (!llvm::errorToBool(symbolic.takeError()))
    return symbolic;
  // Some ops need their sizes at compile time.
  variants.try_emplace(general);
  return compile(exact, host);
}

std::shared_ptr<Step::Evaluated> Step::findEvaluated(ArrayRef<Buffer> values, Host &host) {
  constexpr size_t kMaxEvaluatedShapes = 256;
  for (auto [input, value] : llvm::zip(inputs, values))
    if (input.isUsed && ShapedType::getNumElements(value.shape) > Evaluation::kMaxWork)
      return nullptr;
  Key key = getKey(values);
  if (auto found = evaluated.find(key); found != evaluated.end())
    return found->second;
  if (evaluated.size() == kMaxEvaluatedShapes)
    return nullptr;

  std::shared_ptr<Workbench> &bench = session->runtime->evaluatorBench;
  bench = bench ? bench : std::make_shared<Workbench>();
  // Compiling the step will report them.
  ScopedDiagnosticHandler ignoreErrors(&bench->context, [](Diagnostic &) { return success(); });
  OwningOpRef<ModuleOp> module = source(&bench->context, toFeeds(key));
  if (!module)
    return nullptr;
  FailureOr<SmallVector<dfg::DeviceName, 1>> devices = place(*module, host);
  if (failed(devices))
    return nullptr;
  if (llvm::any_of(*devices, std::mem_fn(&dfg::DeviceName::isGpu)))
    return evaluated[key] = nullptr;
  bool isSalted = addEntropy(*module, /*mustBeRepeatable=*/true) != Entropy::None;
  PassManager passes(&bench->context);
  buildOptimizePipeline(passes);
  if (failed(passes.run(*module)))
    return nullptr;
  std::unique_ptr<Evaluation> evaluation = Evaluation::create(std::move(module));
  return evaluated[key] = evaluation
                              ? std::make_shared<Evaluated>(bench, std::move(evaluation), isSalted)
                              : nullptr;
}

Error Step::prepare(ArrayRef<Buffer> values, Host &host) {
  return findVariant(values, host).takeError();
}

Expected<std::vector<CoreOpSummary>> Step::summarize(ArrayRef<Buffer> values) const {
  std::vector<CoreOpSummary> summaries;
  if (Error error = checkShapes(values))
    return error;
  if (!source)
    return summaries;
  Workbench bench;
  OwningOpRef<ModuleOp> module = source(&bench.context, toFeeds(getKey(values)));
  PassManager passes(&bench.context);
  buildOptimizePipeline(passes);
  if (!module || failed(passes.run(*module)))
    return bench.getCompileError();
  DenseMap<Operation *, size_t> positions;
  module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<dfg::DfgDialect>(op->getDialect()))
      return;
    StringRef kind = op->getName().stripDialect();
    if (auto unary = dyn_cast<dfg::UnaryOp>(op))
      kind = stringifyEnum(unary.getKind());
    else if (auto binary = dyn_cast<dfg::BinaryOp>(op))
      kind = stringifyEnum(binary.getKind());
    SmallVector<StringRef> nodes = dfg::getNodeNames(op->getLoc());
    CoreOpSummary summary{llvm::convertToCamelFromSnakeCase(kind, /*capitalizeFirst=*/true),
                          nodes.empty() ? "" : nodes.back().str()};
    for (Value operand : op->getOperands())
      if (auto found = positions.find(operand.getDefiningOp()); found != positions.end())
        summary.inputs.push_back(found->second);
    positions[op] = summaries.size();
    summaries.push_back(std::move(summary));
  });
  return summaries;
}

Error Step::run(ArrayRef<Buffer> values, Host &host, int64_t timeoutMs) {
  std::shared_ptr<Session::Runtime> runtime = session->runtime;
  if (!runtime)
    return makeError(Status::Cancelled, "the session has been closed");
  if (Error error = checkShapes(values); error || !source)
    return error;
  SmallVector<Buffer, 8> used;
  for (auto [input, value] : llvm::zip(inputs, values))
    if (input.isUsed)
      used.push_back(value);
  if (std::shared_ptr<Evaluated> small =
          mayEvaluate && !gpu ? findEvaluated(values, host) : nullptr)
    return small->evaluation->run(used, *runtime->variables, *runtime,
                                  small->isSalted ? runtime->salt : 0, host);
  Expected<const Variant *> found = findVariant(values, host);
  if (!found)
    return found.takeError();

  const Variant &variant = **found;
  Run run(*runtime, host,
          {variant.usesVariables, variant.writesVariables, variant.isSalted ? runtime->salt : 0,
           timeoutMs});
  // All ranks count the run, whichever of them draws.
  if (variant.parts.drawsNumbers)
    run.getRandomRun();
  return runParts(variant.parts, used, *headrace_session_context(runtime->variables), run);
}

} // namespace headrace::graph
