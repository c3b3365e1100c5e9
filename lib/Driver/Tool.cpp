#include "Tool.h"

#include "Inspection/Observers.h"
#include "headrace/Driver/Artifacts.h"
#include "headrace/Driver/EntryPoints.h"
#include "headrace/Driver/Pipelines.h"
#include "headrace/Formats/Npy.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

namespace headrace {

static Expected<Constant> parseConstant(StringRef text, MLIRContext *context) {
  auto [name, value] = text.rsplit('=');
  if (name.empty() || value.empty())
    return makeError("expected --const NAME=VALUE, got '" + text + "'");
  if (!value.ends_with(".npy"))
    return Constant{name.str(), value.str()};
  Expected<Array> array = readNpy(value, context);
  if (!array)
    return array.takeError();
  return Constant{name.str(), *array};
}

[[noreturn]] static void exitOutOfMemory(void *model, const char *, bool) {
  std::fprintf(stderr, "error: %s: out of memory\n", static_cast<const char *>(model));
  std::_Exit(1);
}

Tool::Tool(const Command &command) : context(MLIRContext::Threading::DISABLED), command(command) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    progress.stop();
    auto position = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    (diagnostic.getSeverity() == DiagnosticSeverity::Remark ? llvm::WithColor::remark()
                                                            : llvm::WithColor::error())
        << this->command.model;
    if (position && position.getLine() > 0)
      llvm::errs() << ':' << position.getLine() << ':' << position.getColumn();
    llvm::errs() << ": " << diagnostic << '\n';
  });
  llvm::install_bad_alloc_error_handler(exitOutOfMemory, const_cast<char *>(command.model.c_str()));
  llvm::install_out_of_memory_new_handler();
  // A write past the user's limit on file sizes then fails as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

LogicalResult Tool::check(Error error) {
  bool hasFailed = static_cast<bool>(error);
  if (hasFailed)
    progress.stop();
  llvm::handleAllErrors(
      std::move(error),
      [](const llvm::FileError &file) { llvm::WithColor::error() << file.message() << '\n'; },
      [&](const llvm::ErrorInfoBase &other) {
        emitError(UnknownLoc::get(&context), other.message());
      });
  return failure(hasFailed);
}

LogicalResult Tool::checkChoices() {
  StringRef device = command.device.empty() ? "cpu" : StringRef(command.device);
  return check(parseDevice(device, command.precision, command.chips).moveInto(gpu));
}

FailureOr<Compiled> Tool::compile(const dfg::Boundary &boundary, CompileOptions options) {
  EntryPoint given{"", boundary};
  for (StringRef text : command.constants)
    if (failed(check(parseConstant(text, &context).moveInto(given.constants.emplace_back()))))
      return failure();
  options.observers.push_back(&progress);
  Observers observers(options.observers);
  observers.beginStep("import");
  OwningOpRef<ModuleOp> module = loadModel(command.model, &context, command.source);
  std::vector<EntryPoint> entries;
  if (!module ||
      failed(check(splitBySignature(*module, given, command.signatures).moveInto(entries))))
    return failure();
  observers.finishStep("import", *module);
  FailureOr<Compiled> compiled = headrace::compile(std::move(module), entries, options);
  progress.stop();
  return compiled;
}

void printInterface(const Compiled &compiled, raw_ostream &out) {
  for (const Signature &signature : compiled.entries) {
    if (signature.name != "run")
      out << "signature " << signature.name << '\n';
    for (const TensorInfo &input : signature.inputs)
      out << "input  " << input.name << ": " << describe(input, signature) << '\n';
    for (const TensorInfo &output : signature.outputs)
      out << "output " << output.name << ": " << describe(output, signature) << '\n';
  }
  for (const TensorInfo &variable : compiled.variables)
    out << "variable " << variable.name << ": " << describe(variable, {}) << '\n';
}

} // namespace headrace
