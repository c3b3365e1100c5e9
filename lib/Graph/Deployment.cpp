#include "headrace/Graph/Deployment.h"

#include "Workbench.h"
#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Driver/Artifacts.h"
#include "headrace/Driver/EntryPoints.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Path.h"

namespace headrace::graph {

static void describeBoundary(Operation *entry, SmallVector<Step::Input> &inputs,
                             SmallVector<std::string> &outputs) {
  auto addInput = [&](StringRef name, RankedTensorType type) {
    inputs.push_back(
        {name.str(), dfg::getTypeName(type.getElementType()), llvm::to_vector(type.getShape())});
  };
  if (auto function = dyn_cast<func::FuncOp>(entry)) {
    Signature signature = readSignature(function);
    for (const TensorInfo &input : signature.inputs)
      if (input.type)
        addInput(input.name, input.type);
    for (const TensorInfo &output : signature.outputs)
      outputs.push_back(output.name);
    return;
  }
  for (auto feed : cast<dfg::GraphOp>(entry).getOps<dfg::FeedOp>()) {
    addInput(feed.getTensorName(), feed.getType());
    if (feed->hasAttr(dfg::kUnknownRankAttr))
      inputs.back().shape.reset();
  }
  for (auto fetch : cast<dfg::GraphOp>(entry).getOps<dfg::FetchOp>())
    if (!isa<dfg::ControlType>(fetch.getValue().getType()))
      outputs.push_back(fetch.getTensorName().str());
}

/// Gives a pruned graph's feeds the shapes of one call.
static void specialize(ModuleOp module, ArrayRef<dfg::Feed> feeds) {
  module.walk([&](dfg::FeedOp op) {
    const dfg::Feed &feed = feeds.consume_front();
    op.getResult().setType(op.getType().clone(*feed.shape));
    op.setSymbolsAttr(Builder(op).getStrArrayAttr(llvm::to_vector_of<StringRef>(feed.symbols)));
  });
}

Expected<LoadedStep> loadStep(std::shared_ptr<Session> session, StringRef path, EntryPoint entry,
                              Host &host) {
  SmallVector<Step::Input> inputs;
  SmallVector<std::string> outputs;
  std::shared_ptr<llvm::WritableMemoryBuffer> bytecode;
  // The devices that a file names are those of the machine that it was made on.
  Expected<std::optional<Gpu>> gpu = session->getPlacement().openDefaultGpu();
  if (!gpu)
    return gpu.takeError();
  {
    Workbench bench;
    entry.boundary.allowsUnknownRanks = true;
    OwningOpRef<ModuleOp> module = loadModel(path, &bench.context);
    FailureOr<std::vector<PreparedEntry>> prepared;
    if (module)
      prepared = prepareEntries(*module, entry);
    if (failed(prepared))
      return bench.getError(Status::WrongValue, path + ": ");
    if (prepared->size() > 1)
      return makeError(Status::WrongValue,
                       path + ": the model has several entry points; name one as the signature");
    describeBoundary(module->lookupSymbol(prepared->front().symbol), inputs, outputs);
    // A file that fixes its own inputs and outputs cannot be cut anywhere else.
    const dfg::Boundary &asked = prepared->front().unchecked;
    auto isSame = [](StringRef lhs, StringRef rhs) {
      return dfg::splitTensorName(lhs) == dfg::splitTensorName(rhs);
    };
    if ((!asked.fetches.empty() && !llvm::equal(asked.fetches, outputs, isSame)) ||
        (!asked.feeds.empty() &&
         !llvm::equal(asked.feeds, inputs, [&](const auto &feed, const auto &input) {
           return isSame(feed.name, input.name);
         })))
      return makeError(Status::WrongValue,
                       path + ": the module has fixed its inputs and outputs, so leave them out");
    std::string bytes;
    llvm::raw_string_ostream out(bytes);
    if (failed(writeBytecodeToFile(*module, out)))
      return bench.getError(Status::Internal, path + ": ");
    // The reader wants the buffer aligned as the weights in it are.
    bytecode = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(bytes.size(), "", llvm::Align(64));
    if (!bytecode)
      return makeError(Status::ResourceExhausted, path + ": there is no memory for the model");
    llvm::copy(bytes, bytecode->getBufferStart());
  }

  Step step(std::move(session), std::move(inputs),
            [bytecode](MLIRContext *context, ArrayRef<dfg::Feed> feeds) {
              OwningOpRef<ModuleOp> module =
                  parseSourceString<ModuleOp>(bytecode->MemoryBuffer::getBuffer(),
                                              ParserConfig(context, /*verifyAfterParse=*/false));
              if (module)
                specialize(*module, feeds);
              return module;
            });
  step.placeOn(*gpu);
  SmallVector<Buffer> shapes;
  for (const Step::Input &input : step.getInputs())
    if (input.shape && ShapedType::isStaticShape(*input.shape))
      shapes.push_back({nullptr, *input.shape});
  if (shapes.size() == step.getInputs().size())
    if (Error error = step.prepare(shapes, host))
      return error;
  return LoadedStep{std::move(step), std::move(outputs)};
}

static Expected<dfg::Feed> describeFeed(Value tensor, const std::optional<std::string> &shape) {
  auto type = cast<TensorType>(tensor.getType());
  std::string name = getTensorName(tensor);
  auto fail = [&](const Twine &reason) {
    return makeError(Status::WrongValue, "input '" + name + "': " + reason);
  };
  if (!dfg::isElementType(type.getElementType()))
    return fail("tensors of type " + dfg::getTypeName(type.getElementType()) +
                " are not supported");
  if (!shape && !type.hasRank())
    return fail("its rank is not known; give its shape");
  dfg::Feed feed{name};
  if (!shape) {
    feed.shape.emplace(type.getShape());
    feed.symbols.resize(type.getNumDynamicDims());
  } else if (Error error = dfg::parseFeed(name + "=" + *shape).moveInto(feed)) {
    return makeError(Status::WrongValue, llvm::toString(std::move(error)));
  }
  if (feed.name != name || !dfg::isWithinLimits(*feed.shape) ||
      failed(verifyCompatibleShape(type, type.clone(*feed.shape))))
    return fail("expected a shape that fits " + describeShape(type) + ", got [" +
                shape.value_or("") + "]");
  nameOpenSizes(feed, StringRef(name).rsplit(":0").first);
  return feed;
}

static Error addEntry(ModuleCopier &copier, const ExportedEntry &entry) {
  if (entry.request.fetches.empty() && entry.request.targets.empty())
    return makeError(Status::WrongValue, "entry point '" + entry.name + "' has no outputs");
  Expected<Subgraph> subgraph = Subgraph::find(entry.request);
  if (!subgraph)
    return subgraph.takeError();
  // The C function takes each input that was listed, needed or not.
  subgraph->isFeedUsed.assign(entry.shapes.size(), true);
  SmallVector<dfg::Feed> feeds;
  for (auto [tensor, shape] : llvm::zip(entry.request.feeds, entry.shapes))
    if (Error error = describeFeed(tensor, shape).moveInto(feeds.emplace_back()))
      return error;
  copier.addEntry(entry.name, *subgraph, feeds);
  return Error::success();
}

static void addInitialValues(ModuleOp module, Session &session, Host &host) {
  llvm::SetVector<StringRef> names;
  module.walk([&](dfg::NodeOp node) {
    if (StringRef name = dfg::getVariableName(node); !name.empty())
      names.insert(name);
  });
  NamedAttrList values;
  for (StringRef name : names)
    if (std::optional<Array> value = session.readVariable(name, module.getContext(), host))
      values.append(name, value->toAttribute());
  module->setAttr(dfg::kVariablesAttr, values.getDictionary(module.getContext()));
}

static Error compileAndWrite(OwningOpRef<ModuleOp> module, ArrayRef<EntryPoint> entries,
                             StringRef path, const CompileOptions &options,
                             const Workbench &bench) {
  FailureOr<Compiled> compiled = compile(std::move(module), entries, options);
  if (failed(compiled))
    return bench.getCompileError();
  Error error = writeArtifacts(*compiled, path, options);
  return error ? makeError(Status::FileSystem, llvm::toString(std::move(error))) : Error::success();
}

Error exportObject(const Graph &graph, ArrayRef<ExportedEntry> entries, Session *session,
                   StringRef path, CompileOptions options, Host &host) {
  if (!isBinaryPath(path))
    return makeError(Status::WrongValue,
                     "expected a path that ends in .o, .a or .so, got '" + path + "'");
  if (options.name.empty())
    options.name = toIdentifier(llvm::sys::path::stem(path));
  options.isDefaultModel = path.ends_with(".so");
  SmallVector<StringRef> names{options.name};
  for (const ExportedEntry &entry : entries)
    names.push_back(entry.name);
  for (StringRef name : names)
    if (!isIdentifier(name))
      return makeError(Status::WrongValue, "the name '" + name + "' is not a C identifier");

  Workbench bench;
  ModuleCopier copier(*graph.getLibrary(), &bench.context);
  std::vector<EntryPoint> points;
  for (const ExportedEntry &entry : entries) {
    points.push_back({entry.name});
    if (Error error = addEntry(copier, entry))
      return error;
  }
  OwningOpRef<ModuleOp> module = copier.finish();
  if (session)
    addInitialValues(*module, *session, host);
  std::optional<Error> result;
  host.unlocked(
      [&] { result.emplace(compileAndWrite(std::move(module), points, path, options, bench)); });
  return std::move(*result);
}

} // namespace headrace::graph
