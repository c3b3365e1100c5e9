#include "headrace/Formats/SavedModel.h"

#include "Messages.h"
#include "Restore.h"
#include "headrace/Formats/GraphDef.h"
#include "headrace/Formats/Signatures.h"
#include "headrace/Support/Files.h"
#include "headrace_saved.pb.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

namespace headrace {

static constexpr StringLiteral kInitSignature = "__saved_model_init_op";

Expected<std::string> readMetaGraph(StringRef path) {
  auto file = mapFile(path);
  if (!file)
    return file.takeError();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::string problem;
  context.getDiagEngine().registerHandler([&](Diagnostic &error) { problem = error.str(); });
  tf::MetaGraph message;
  if (failed(parseMessage(**file, "MetaGraphDef", &context, message)))
    return llvm::createFileError(path, makeError(problem));
  return message.SerializeAsString();
}

std::string findModelFile(StringRef path) {
  if (llvm::sys::fs::is_regular_file(path))
    return path.str();
  for (StringRef suffix : {"/saved_model.pb", "/saved_model.pbtxt", ".meta"})
    if (std::string file = (path.rtrim('/') + suffix).str(); llvm::sys::fs::exists(file))
      return file;
  return path.str();
}

namespace {
enum class Kind : uint8_t { Graph, MetaGraph, SavedModel };
} // namespace

/// Files are often renamed, so the first field decides where it can.
static Kind identify(llvm::MemoryBufferRef file) {
  StringRef contents = file.getBuffer(), path = file.getBufferIdentifier();
  if (contents.starts_with("\x08\x01\x12"))
    return Kind::SavedModel;
  StringRef text = contents;
  text.consume_front("\xef\xbb\xbf");
  text = text.ltrim();
  while (text.starts_with("#"))
    text = text.split('\n').second.ltrim();
  StringRef field = text.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  if (field == "saved_model_schema_version" || field == "meta_graphs")
    return Kind::SavedModel;
  if (field == "meta_info_def" || field == "graph_def" || path.ends_with(".meta"))
    return Kind::MetaGraph;
  bool startsWithNode = field == "node" || contents.starts_with("\n");
  return llvm::sys::path::stem(path) == "saved_model" && !startsWithNode ? Kind::SavedModel
                                                                         : Kind::Graph;
}

static Expected<const tf::MetaGraph *> chooseMetaGraph(const tf::SavedModel &model,
                                                       ArrayRef<std::string> tags) {
  if (model.meta_graphs().empty())
    return makeError("the SavedModel holds no graph");
  if (tags.empty() && model.meta_graphs_size() == 1)
    return &model.meta_graphs(0);
  std::set<std::string> wanted(tags.begin(), tags.end());
  if (wanted.empty())
    wanted.insert("serve");
  SmallVector<std::string> offered;
  for (const tf::MetaGraph &graph : model.meta_graphs()) {
    const auto &own = graph.meta_info_def().tags();
    if (std::set(own.begin(), own.end()) == wanted)
      return &graph;
    offered.push_back("'" + llvm::join(own, ",") + "'");
  }
  return makeError("the SavedModel has no graph with the tags '" + llvm::join(wanted, ",") +
                   "'; give --tags one of " + llvm::join(offered, ", "));
}

static SmallVector<ModelSignature::Port>
importPorts(const google::protobuf::RepeatedPtrField<tf::Signature::Entry> &entries,
            MLIRContext *context) {
  return llvm::map_to_vector(entries, [&](const tf::Signature::Entry &entry) {
    const tf::Signature::TensorInfo &info = entry.value();
    Type element = tf::importType(info.dtype(), context);
    auto shape =
        llvm::map_to_vector(info.tensor_shape().dim(), [](const tf::TensorShape::Dim &dim) {
          return dim.size() < 0 ? ShapedType::kDynamic : dim.size();
        });
    TensorType type = UnrankedTensorType::get(element);
    if (info.has_tensor_shape() && !info.tensor_shape().unknown_rank())
      type = RankedTensorType::get(shape, element);
    return ModelSignature::Port{entry.key(), info.name(), type};
  });
}

static SmallVector<StringRef> findInitOps(const tf::MetaGraph &source) {
  for (const tf::MetaGraph::SignatureEntry &entry : source.signature_def())
    if (entry.key() == kInitSignature && !entry.value().outputs().empty())
      return {entry.value().outputs(0).value().name()};
  for (StringRef key : {"saved_model_main_op", "legacy_init_op"})
    for (const tf::MetaGraph::CollectionEntry &entry : source.collection_def())
      if (entry.key() == key)
        return llvm::to_vector_of<StringRef>(entry.value().node_list().value());
  return {};
}

static OwningOpRef<ModuleOp> importMetaGraph(const tf::MetaGraph &source, StringRef checkpoint,
                                             Location loc) {
  if (source.graph_def().node().empty()) {
    emitError(loc, "the file holds no nodes");
    return nullptr;
  }
  OwningOpRef<ModuleOp> module = tf::importGraph(source.graph_def(), loc);
  std::vector<ModelSignature> signatures;
  for (const tf::MetaGraph::SignatureEntry &entry : source.signature_def())
    if (!entry.key().starts_with("__saved_model_"))
      signatures.push_back({entry.key(), importPorts(entry.value().inputs(), loc.getContext()),
                            importPorts(entry.value().outputs(), loc.getContext())});
  setSignatures(*module, signatures);
  tf::planRestore(*module, source.saver_def().restore_op_name(), checkpoint);
  tf::planInitializers(*module, findInitOps(source));
  return module;
}

OwningOpRef<ModuleOp> importTensorFlowModel(llvm::MemoryBufferRef file,
                                            const ImportOptions &options, MLIRContext *context) {
  StringRef path = file.getBufferIdentifier();
  Location loc = FileLineColLoc::get(context, path, 0, 0);
  Kind kind = identify(file);
  if (kind != Kind::SavedModel && !options.tags.empty()) {
    emitError(loc, "--tags is for a SavedModel, which this is not");
    return nullptr;
  }
  if (kind == Kind::Graph) {
    OwningOpRef<ModuleOp> module = importGraphDef(file, context);
    if (module && !options.checkpoint.empty())
      tf::planRestore(*module, "", options.checkpoint);
    return module;
  }

  SmallString<128> checkpoint(options.checkpoint);
  if (kind == Kind::MetaGraph) {
    tf::MetaGraph source;
    if (failed(parseMessage(file, "MetaGraphDef", context, source)))
      return nullptr;
    return importMetaGraph(source, checkpoint.empty() ? path.rsplit('.').first : checkpoint.str(),
                           loc);
  }

  tf::SavedModel model;
  if (failed(parseMessage(file, "SavedModel", context, model)))
    return nullptr;
  Expected<const tf::MetaGraph *> source = chooseMetaGraph(model, options.tags);
  if (!source) {
    emitError(loc, llvm::toString(source.takeError()));
    return nullptr;
  }
  if (checkpoint.empty())
    llvm::sys::path::append(checkpoint, llvm::sys::path::parent_path(path), "variables",
                            "variables");
  return importMetaGraph(**source, checkpoint, loc);
}

} // namespace headrace
