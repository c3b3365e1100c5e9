// libFuzzer targets for the readers. `--reader=NAME` chooses one. The checkpoint's target takes an
// index, whose shards are those of the prefix `variables` in the working folder. The SavedModel's
// reads its variables from there too.

#include "Mutations.h"
#include "TensorFlow/Bundle.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "headrace/Dialect/DFG/Transforms/Prune.h"
#include "headrace/Formats/Checkpoint.h"
#include "headrace/Formats/GraphDef.h"
#include "headrace/Formats/Literal.h"
#include "headrace/Formats/Npy.h"
#include "headrace/Formats/ONNX.h"
#include "headrace/Formats/SavedModel.h"
#include "headrace/Formats/Signatures.h"
#include "headrace/OpLibrary/Passes.h"
#include "headrace/Support/Files.h"
#include "headrace_onnx.pb.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/xxhash.h"

#include <google/protobuf/text_format.h>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace headrace::fuzz {

static void require(bool condition, const char *promise) {
  if (!condition)
    llvm::report_fatal_error(promise);
}

/// The op library is not instrumented, so each op that expands and each new message counts as
/// coverage.
[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] static uint8_t outcomes[1 << 16];

static void noteOutcome(StringRef text) {
  std::string words;
  for (; !text.empty(); text = text.split('\'').second.split('\'').second)
    llvm::copy_if(text.split('\'').first, std::back_inserter(words), llvm::isAlpha);
  outcomes[llvm::xxh3_64bits(words) % std::size(outcomes)] = 1;
}

/// A node's attributes are first looked at when it expands, so reading goes that far.
static void expandGraph(OwningOpRef<ModuleOp> module) {
  if (!module)
    return;
  require(succeeded(verify(*module)), "an imported module must be valid");
  dfg::Boundary boundary;
  for (const ModelSignature &signature : getSignatures(*module))
    for (const ModelSignature::Port &port : signature.outputs)
      boundary.fetches.push_back(port.tensor.str());
  if (failed(dfg::prune(cast<dfg::GraphOp>(module->front()), boundary)) ||
      failed(restoreVariables(*module)))
    return;
  PassManager passes(module->getContext());
  passes.enableVerifier(false);
  passes.addPass(dfg::createRaiseControlFlow());
  passes.addPass(createExpand());
  SmallVector<StringRef> types;
  module->walk([&](dfg::NodeOp node) { types.push_back(node.getOpType()); });
  if (failed(passes.run(*module)))
    return;
  require(succeeded(verify(*module)), "an expanded module must be valid");
  llvm::for_each(types, noteOutcome);
}

static void readGraphDef(StringRef bytes, MLIRContext *context) {
  expandGraph(importGraphDef({bytes, "model.pb"}, context));
}

static void readSavedModel(StringRef bytes, MLIRContext *context) {
  expandGraph(importTensorFlowModel({bytes, "saved_model.pb"}, {{}, "variables"}, context));
}

static void readOnnx(StringRef bytes, MLIRContext *context) {
  expandGraph(importOnnx({bytes, "model.onnx"}, context));
}

static void readCheckpoint(StringRef bytes, MLIRContext *context) {
  cantFail(writeFile("variables.index", bytes));
  auto checkpoint = llvm::expectedToOptional(Checkpoint::open("variables", context));
  for (const std::string &key : checkpoint ? checkpoint->getKeys() : std::vector<std::string>()) {
    for (StringRef part : {"", "2 5 -:1,3"})
      llvm::consumeError(checkpoint->read(key, part).takeError());
    llvm::consumeError(checkpoint->readString(key).takeError());
  }
}

static void readArray(StringRef bytes, MLIRContext *context) {
  std::optional<Array> array = llvm::expectedToOptional(parseNpy(bytes, context));
  if (!array)
    return;
  std::string written;
  llvm::raw_string_ostream out(written);
  cantFail(printNpy(*array, out));
  Array again = cantFail(parseNpy(written, context));
  require(again.getType() == array->getType() && again.getBytes() == array->getBytes(),
          "an array must be read as it was written");
}

static void readFlags(StringRef text, MLIRContext *context) {
  context->loadDialect<dfg::DfgDialect>();
  if (auto feed = llvm::expectedToOptional(dfg::parseFeed(text)); feed && feed->shape)
    require(std::cmp_equal(llvm::count_if(*feed->shape, [](int64_t size) { return size < 0; }),
                           feed->symbols.size()),
            "each unknown size must have a symbol");
  if (auto literal = llvm::expectedToOptional(Literal::parse(text.rsplit('=').second)))
    for (StringRef type : {"bool", "int8", "uint64", "float16", "float64"})
      llvm::consumeError(literal->toArray(dfg::getTypeByName(context, type)).takeError());
}

using Mutation = std::optional<std::string>;

template <typename Message>
static Mutation mutateAs(StringRef bytes, std::minstd_rand &random) {
  Message message;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  if (!message.ParseFromString(bytes.str()) && !parser.ParseFromString(bytes.str(), &message))
    return std::nullopt;
  mutateMessage(message, random);
  return message.SerializeAsString();
}

/// Writing the table again repairs its checksums.
static Mutation mutateIndex(StringRef bytes, std::minstd_rand &random) {
  auto index = llvm::expectedToOptional(tf::BundleIndex::parse(bytes, ""));
  if (!index)
    return std::nullopt;
  auto position = static_cast<ptrdiff_t>(random() % (index->entries.size() + 1));
  if (auto entry = std::next(index->entries.begin(), position); entry == index->entries.end())
    mutateMessage(index->header, random);
  else
    entry->second = mutateAs<tf::BundleEntry>(entry->second, random).value_or("");
  return index->serialize();
}

namespace {
struct Target {
  StringLiteral flag;
  void (*read)(StringRef, MLIRContext *);
  Mutation (*mutate)(StringRef, std::minstd_rand &);
};
} // namespace

static constexpr Target kTargets[] = {
    {"--reader=graphdef", readGraphDef, mutateAs<tf::Graph>},
    {"--reader=saved-model", readSavedModel, mutateAs<tf::SavedModel>},
    {"--reader=checkpoint", readCheckpoint, mutateIndex},
    {"--reader=onnx", readOnnx, mutateAs<onnx::Model>},
    {"--reader=npy", readArray},
    {"--reader=flags", readFlags},
};
static const Target *chosen = nullptr;

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)

/// LLVM's headers poison the slabs of allocators that its uninstrumented library also uses.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}

extern "C" int LLVMFuzzerInitialize(const int *count, char ***arguments) {
  for (const Target &target : kTargets)
    if (llvm::is_contained(ArrayRef(*arguments, *count), target.flag))
      chosen = &target;
  if (!chosen)
    llvm::reportFatalUsageError(
        "give --reader=graphdef, saved-model, checkpoint, onnx, npy or flags");
  google::protobuf::SetLogHandler(nullptr);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([](Diagnostic &error) {
    // The others quote the input, so there is no end of them.
    if (std::string text = error.str();
        StringRef(text).starts_with("node '") && !StringRef(text).contains("its input"))
      noteOutcome(text);
  });
  chosen->read(llvm::toStringRef(ArrayRef(data, size)), &context);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  Mutation changed = chosen->mutate && random() % 8 != 0
                         ? chosen->mutate(llvm::toStringRef(ArrayRef(data, size)), random)
                         : std::nullopt;
  if (!changed || changed->size() > maxSize)
    return LLVMFuzzerMutate(data, size, maxSize);
  llvm::copy(*changed, data);
  return changed->size();
}

// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

} // namespace headrace::fuzz
