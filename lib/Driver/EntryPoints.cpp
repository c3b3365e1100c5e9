#include "headrace/Driver/EntryPoints.h"

#include "Initializers.h"
#include "SignatureResolver.h"
#include "headrace/Formats/Literal.h"
#include "llvm/ADT/StringSet.h"

namespace headrace {

using Port = ModelSignature::Port;

Signature readSignature(func::FuncOp function) {
  Signature signature;
  auto getName = [](StringAttr name, StringRef kind, size_t position) {
    return name ? name.str() : (kind + Twine(position)).str();
  };
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes())) {
    TensorInfo &input = signature.inputs.emplace_back();
    input.name = getName(function.getArgAttrOfType<StringAttr>(i, dfg::kNameAttr), "input", i);
    input.type = dyn_cast<RankedTensorType>(type);
    auto symbols = function.getArgAttrOfType<ArrayAttr>(i, dfg::kSymbolsAttr);
    for (Attribute symbol : symbols ? symbols.getValue() : ArrayRef<Attribute>()) {
      std::string name = getName(dyn_cast<StringAttr>(symbol), "size", signature.symbols.size());
      input.symbols.push_back(llvm::find(signature.symbols, name) - signature.symbols.begin());
      if (input.symbols.back() == signature.symbols.size())
        signature.symbols.push_back(name);
    }
  }
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    signature.outputs.push_back(
        {getName(function.getResultAttrOfType<StringAttr>(i, dfg::kNameAttr), "output", i),
         dyn_cast<RankedTensorType>(type)});
  return signature;
}

void nameOpenSizes(dfg::Feed &feed, StringRef prefix) {
  std::string *symbol = feed.symbols.begin();
  for (auto [axis, size] : llvm::enumerate(*feed.shape))
    if (ShapedType::isDynamic(size) && (symbol++)->empty())
      symbol[-1] = llvm::formatv("{0}_dim{1}", prefix, axis);
}

static SmallVector<SymbolOpInterface> getPublicSymbols(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<SymbolOpInterface>(),
                                [](SymbolOpInterface symbol) { return symbol.isPublic(); });
}

static Expected<const ModelSignature *> findSignature(ArrayRef<ModelSignature> signatures,
                                                      StringRef key) {
  Expected<size_t> position = chooseSignature(
      llvm::map_to_vector(signatures, [](const ModelSignature &each) { return each.key; }), key);
  if (!position)
    return position.takeError();
  return &signatures[*position];
}

Expected<std::vector<EntryPoint>> splitBySignature(ModuleOp module, const EntryPoint &given,
                                                   ArrayRef<std::string> keys) {
  if (keys.empty())
    return std::vector{given};
  std::vector<ModelSignature> signatures = getSignatures(module);
  if (signatures.empty() && getPublicSymbols(module).size() < 2)
    return makeError("--signature is for a SavedModel that has signatures; name this model's "
                     "tensors with --input and --output");
  std::vector<EntryPoint> entries(keys.size(), given);
  SmallVector<const ModelSignature *> chosen;
  for (auto [entry, key] : llvm::zip(entries, keys)) {
    entry.name = key;
    if (!signatures.empty())
      if (Error error = findSignature(signatures, key).moveInto(chosen.emplace_back()))
        return error;
  }
  for (auto [entry, own] : llvm::zip(entries, chosen)) {
    auto isForeign = [&, own = own](StringRef name, SmallVector<Port> ModelSignature::*ports) {
      auto knows = [&](const ModelSignature *each) { return findPort(each->*ports, name); };
      return !knows(own) && llvm::any_of(chosen, knows);
    };
    auto isForeignInput = [&](const auto &input) {
      return isForeign(input.name, &ModelSignature::inputs);
    };
    llvm::erase_if(entry.boundary.feeds, isForeignInput);
    llvm::erase_if(entry.constants, isForeignInput);
    llvm::erase_if(entry.boundary.fetches,
                   [&](StringRef name) { return isForeign(name, &ModelSignature::outputs); });
  }
  return entries;
}

static LogicalResult report(Location loc, const Constant &constant, Error error) {
  return emitError(loc, "constant '") << constant.name << "': " << llvm::toString(std::move(error));
}

/// A constant is cut out like any input, which checks its name, type and shape.
static LogicalResult addFeed(const Constant &constant, dfg::Boundary &boundary, Location loc) {
  dfg::Feed &feed = boundary.feeds.emplace_back(dfg::Feed{constant.name});
  if (const auto *array = std::get_if<Array>(&constant.value)) {
    feed.shape = llvm::to_vector(array->getShape());
    feed.elementType = dfg::getTypeName(array->getElementType());
    return success();
  }
  Expected<Literal> literal = Literal::parse(std::get<std::string>(constant.value));
  if (!literal)
    return report(loc, constant, literal.takeError());
  feed.shape = llvm::to_vector(literal->getShape());
  return success();
}

static LogicalResult replaceFeed(const Constant &constant, dfg::GraphOp graph) {
  auto feeds = graph.getOps<dfg::FeedOp>();
  dfg::FeedOp feed = *llvm::find_if(
      feeds, [&](dfg::FeedOp each) { return each.getTensorName() == constant.name; });
  Type element = feed.getType().getElementType();
  const auto *text = std::get_if<std::string>(&constant.value);
  Expected<Array> value =
      text ? cantFail(Literal::parse(*text)).toArray(element) : std::get<Array>(constant.value);
  if (!value)
    return report(graph.getLoc(), constant, value.takeError());
  OpBuilder builder(feed);
  auto node =
      dfg::NodeOp::create(builder, feed.getLoc(), TypeRange(UnrankedTensorType::get(element)),
                          builder.getType<dfg::ControlType>(), ValueRange(),
                          feed.getTensorNameAttr(), builder.getStringAttr("Const"),
                          builder.getDictionaryAttr(
                              {{"dtype", TypeAttr::get(element)}, {"value", value->toAttribute()}}),
                          StringAttr(), StringAttr());
  feed->replaceAllUsesWith(node.getOutputs());
  feed.erase();
  return success();
}

static LogicalResult cut(Operation *holder, const EntryPoint &entry,
                         ArrayRef<ModelSignature> signatures, PreparedEntry &prepared) {
  auto graph = dyn_cast<dfg::GraphOp>(holder);
  if (!graph || !graph.getOps<dfg::FetchOp>().empty()) {
    prepared.unchecked = entry.boundary;
    if (!entry.constants.empty())
      return emitError(holder->getLoc(), "--const needs a graph that is not pruned yet");
    return success();
  }
  dfg::Boundary boundary = entry.boundary;
  for (const Constant &constant : entry.constants)
    if (failed(addFeed(constant, boundary, graph.getLoc())))
      return failure();

  Expected<const ModelSignature *> signature = findSignature(signatures, entry.name);
  if (signature) {
    prepared.name = (*signature)->key;
    if (failed(pruneBySignature(graph, **signature, boundary, prepared)))
      return failure();
  } else {
    std::string reason = llvm::toString(signature.takeError());
    if (!signatures.empty() && (!entry.name.empty() || boundary.fetches.empty()))
      return emitError(graph.getLoc(), reason);
    if (failed(dfg::prune(graph, boundary)))
      return failure();
  }
  return success(llvm::all_of(entry.constants, [&](const Constant &constant) {
    return succeeded(replaceFeed(constant, graph));
  }));
}

/// Their constants would otherwise be kept for the whole compilation.
static void eraseUncalledFunctions(ModuleOp module) {
  SymbolTable symbols(module);
  SetVector<Operation *> reached;
  for (auto graph : module.getOps<dfg::GraphOp>())
    if (graph.isPublic())
      reached.insert(graph);
  AttrTypeWalker walker;
  walker.addWalk([&](FlatSymbolRefAttr callee) {
    if (auto function = symbols.lookup<dfg::GraphOp>(callee.getAttr()))
      reached.insert(function);
  });
  for (size_t next = 0; next < reached.size(); ++next)
    for (auto node : cast<dfg::GraphOp>(reached[next]).getOps<dfg::NodeOp>())
      walker.walk(node.getNodeAttrs());
  for (auto graph : llvm::make_early_inc_range(module.getOps<dfg::GraphOp>()))
    if (!reached.contains(graph))
      graph.erase();
}

static FailureOr<std::vector<PreparedEntry>> pruneToEntries(ModuleOp module,
                                                            ArrayRef<EntryPoint> wanted) {
  SmallVector<SymbolOpInterface> sources = getPublicSymbols(module);
  if (sources.empty() || wanted.empty())
    return emitError(module.getLoc(), "expected a dfg.graph, or a function of core ops");
  auto sourceNames =
      llvm::map_to_vector(sources, [](SymbolOpInterface op) { return op.getName(); });
  std::vector<EntryPoint> entries = wanted;
  if (sources.size() > 1 && wanted.size() == 1 && wanted.front().name.empty()) {
    entries.assign(sources.size(), wanted.front());
    for (auto [entry, name] : llvm::zip(entries, sourceNames))
      entry.name = name;
  }

  // The sources leave the module, so that their names are free and nothing refers to them.
  std::vector<OwningOpRef<Operation *>> owned;
  for (Operation *source : sources) {
    source->remove();
    owned.emplace_back(source);
  }
  std::vector<ModelSignature> signatures = getSignatures(module);
  module->removeAttr(kSignaturesAttr);
  SymbolTable symbols(module);
  Block::iterator place = module.begin();
  std::vector<PreparedEntry> prepared;
  llvm::StringSet<> names;
  for (auto [i, entry] : llvm::enumerate(entries)) {
    Expected<size_t> position = chooseSignature(sourceNames, sources.size() > 1 ? entry.name : "");
    if (!position)
      return emitError(module.getLoc(), llvm::toString(position.takeError()));
    Operation *holder =
        i + 1 == entries.size() ? owned[*position].release() : sources[*position]->clone();
    SymbolTable::setSymbolName(holder, i == 0 ? "main" : "main" + std::to_string(i));
    prepared.push_back({entry.name, symbols.insert(holder, place).str()});
    if (failed(cut(holder, entry, signatures, prepared.back())))
      return failure();
    if (!names.insert(prepared.back().name).second)
      return emitError(module.getLoc(), "the entry point '") << entry.name << "' is given twice";
  }
  eraseUncalledFunctions(module);
  return prepared;
}

FailureOr<std::vector<PreparedEntry>> prepareEntries(ModuleOp module,
                                                     ArrayRef<EntryPoint> entries) {
  OwningOpRef<ModuleOp> whole = module->hasAttr(kInitializersAttr) ? module.clone() : nullptr;
  FailureOr<std::vector<PreparedEntry>> prepared = pruneToEntries(module, entries);
  if (failed(prepared) || (whole && failed(runInitializers(std::move(whole), module))) ||
      failed(restoreVariables(module)))
    return failure();
  return prepared;
}

} // namespace headrace
