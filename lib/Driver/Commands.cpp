#include "headrace/Driver/Commands.h"

#include "Inspection/Observers.h"
#include "Inspection/Progress.h"
#include "Inspection/Report.h"
#include "Inspection/SavedStages.h"
#include "headrace-c/runtime.h"
#include "headrace/Driver/Artifacts.h"
#include "headrace/Driver/EntryPoints.h"
#include "headrace/Driver/Listing.h"
#include "headrace/Driver/Pipelines.h"
#include "headrace/Driver/Timing.h"
#include "headrace/Formats/Npy.h"
#include "headrace/OpLibrary/Plugins.h"
#include "headrace/Support/Files.h"
#include "headrace/Support/InputFiles.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"
#include "llvm/TargetParser/Host.h"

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

namespace {

/// A context whose diagnostics are printed as "error: FILE: cause".
class Tool {
public:
  explicit Tool(const Command &command)
      : context(MLIRContext::Threading::DISABLED), command(command) {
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
    llvm::install_bad_alloc_error_handler(exitOutOfMemory,
                                          const_cast<char *>(command.model.c_str()));
    llvm::install_out_of_memory_new_handler();
    // A write past the user's limit on file sizes then fails as on a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
  }
  ~Tool() { llvm::remove_bad_alloc_error_handler(); }
  Tool(const Tool &) = delete;
  Tool &operator=(const Tool &) = delete;

  /// Reports an error that names its own file, or else the model.
  LogicalResult check(Error error) {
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
  LogicalResult fail(const Twine &reason) { return check(makeError(reason)); }

  LogicalResult checkChoices() {
    StringRef device = command.device.empty() ? "cpu" : StringRef(command.device);
    return check(parseDevice(device, command.precision, command.chips).moveInto(gpu));
  }

  LogicalResult startRuntime(int threads, bool needsGpu) {
    headrace_context *created = nullptr;
    if ((needsGpu ? headrace_context_create_cuda(0, threads, &created)
                  : headrace_context_create(threads, &created)) != HEADRACE_OK)
      return fail(headrace_last_error());
    runtime.reset(created, headrace_context_destroy);
    return success();
  }

  FailureOr<Compiled> compile(const dfg::Boundary &boundary, CompileOptions options) {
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

  Progress progress;
  MLIRContext context;
  std::optional<GpuOptions> gpu;
  std::shared_ptr<headrace_context> runtime;

private:
  [[noreturn]] static void exitOutOfMemory(void *model, const char *, bool) {
    std::fprintf(stderr, "error: %s: out of memory\n", static_cast<const char *>(model));
    std::_Exit(1);
  }

  const Command &command;
};

} // namespace

static void printInterface(const Compiled &compiled, raw_ostream &out) {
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

static std::string chooseTempsFolder(const CompileCommand &command, StringRef name) {
  if (!command.tempsFolder->empty())
    return *command.tempsFolder;
  SmallString<128> folder(command.outputPath == "-" ? name : StringRef(command.outputPath));
  llvm::sys::path::replace_extension(folder, "temps");
  return folder.str().str();
}

/// Also writes what --save-temps and --report ask for.
static FailureOr<Compiled> compileAndInspect(const CompileCommand &command, Tool &tool,
                                             const dfg::Boundary &boundary,
                                             CompileOptions options) {
  Report report;
  if (StringRef path = command.reportPath; !path.empty()) {
    if (!path.ends_with_insensitive(".html") && !path.ends_with_insensitive(".htm"))
      return tool.fail("--report expects a file that ends in .html, got '" + path + "'");
    if (options.stopAt == Stage::DFG)
      return tool.fail("--report shows the kernels, so it cannot go with --emit dfg");
    options.observers.push_back(&report);
  }
  std::unique_ptr<SavedStages> stages;
  if (command.tempsFolder) {
    if (failed(tool.check(
            SavedStages::create(chooseTempsFolder(command, options.name)).moveInto(stages))))
      return failure();
    options.observers.push_back(stages.get());
  }

  FailureOr<Compiled> compiled = tool.compile(boundary, options);
  if ((stages && failed(tool.check(stages->takeError()))) || failed(compiled))
    return failure();
  if (command.reportPath.empty())
    return compiled;
  report.finish();
  std::string triple = options.triple.empty() ? llvm::sys::getProcessTriple() : options.triple;
  if (failed(tool.check(writeFile(command.reportPath, [&](raw_ostream &out) {
        writeReport(report, command.model, triple, *compiled, out);
        return Error::success();
      }))))
    return failure();
  return compiled;
}

static LogicalResult compileModel(const CompileCommand &command, Tool &tool) {
  dfg::Boundary boundary{{}, llvm::to_vector(command.outputs)};
  for (const std::string &input : command.inputs)
    if (failed(tool.check(dfg::parseFeed(input).moveInto(boundary.feeds.emplace_back()))))
      return failure();
  if (command.list) {
    OwningOpRef<ModuleOp> module = loadModel(command.model, &tool.context, command.source);
    return module ? tool.check(listModel(*module, command.signatures, boundary, llvm::outs()))
                  : failure();
  }

  CompileOptions options = command.options;
  options.gpu = tool.gpu;
  StringRef path = command.outputPath;
  bool isBinary = options.stopAt == Stage::Object;
  if (isBinary && !isBinaryPath(path))
    return tool.fail("expected an output file that ends in .o, .a or .so; give it with -o");
  if (options.name.empty())
    options.name = toIdentifier(llvm::sys::path::stem(isBinary ? path : StringRef(command.model)));
  if (!isIdentifier(options.name))
    return tool.fail("--name '" + options.name + "' is not a C identifier");
  options.isDefaultModel = path.ends_with(".so");

  FailureOr<Compiled> compiled = compileAndInspect(command, tool, boundary, options);
  if (failed(compiled))
    return failure();
  if (!isBinary)
    return tool.check(writeFile(path, compiled->contents->getBuffer()));

  if (failed(tool.check(writeArtifacts(*compiled, path, options))))
    return failure();
  printInterface(*compiled, llvm::outs());
  return success();
}

static LogicalResult loadForRun(const RunCommand &command, Tool &tool,
                                ArrayRef<Invocation::Input> inputs,
                                std::optional<LoadedModel> &model) {
  if (StringRef(command.model).ends_with(".so")) {
    if (!command.constants.empty() || !command.source.checkpoint.empty() ||
        !command.source.tags.empty() || command.precision != "float32" || !command.chips.empty() ||
        !command.options.cpus.empty() || !command.options.winograd)
      return tool.fail("--const, --precision, --checkpoint, --tags, --cpu, --gpu-arch and "
                       "--no-winograd cannot change a model that is already compiled");
    if (failed(tool.check(LoadedModel::fromSharedLibrary(command.model).moveInto(model))))
      return failure();
    if (!command.device.empty() && model->isForGpu() != tool.gpu.has_value())
      return tool.fail("the library was not compiled for device '" + command.device + "'");
    return tool.startRuntime(command.threads, model->isForGpu());
  }
  if (failed(tool.startRuntime(command.threads, tool.gpu.has_value())))
    return failure();
  dfg::Boundary boundary;
  boundary.feedPlaceholders = false;
  for (const auto &[name, value] : inputs)
    boundary.feeds.push_back(
        {name, llvm::to_vector(value.getShape()), {}, dfg::getTypeName(value.getElementType())});
  for (StringRef output : command.outputs)
    boundary.fetches.push_back(output.rsplit('=').first.str());
  CompileOptions options = command.options;
  options.isDefaultModel = true;
  options.gpu = tool.gpu;
  if (options.gpu && options.gpu->chips.empty())
    options.gpu->chips = {"sm_" + std::to_string(headrace_device_capability(tool.runtime.get()))};
  FailureOr<Compiled> compiled = tool.compile(boundary, options);
  if (failed(compiled))
    return failure();
  if (command.outputs.empty())
    printInterface(*compiled, llvm::outs());
  return tool.check(LoadedModel::fromObject(std::move(compiled->contents)).moveInto(model));
}

static Error runAndSave(const RunCommand &command, const LoadedModel &model,
                        const headrace_context *base, Invocation &invocation) {
  SmallVector<std::pair<size_t, StringRef>> files;
  for (StringRef output : command.outputs) {
    auto [name, path] = output.rsplit('=');
    if (name.starts_with("^"))
      continue;
    Expected<size_t> position = invocation.findOutput(name);
    if (!position)
      return position.takeError();
    if (!path.empty())
      files.emplace_back(*position, path);
  }

  headrace_session *opened = nullptr;
  if (headrace_session_create(&model.getDescriptor(), base, &opened) != HEADRACE_OK)
    return makeError(headrace_last_error());
  std::shared_ptr<headrace_session> session(opened, headrace_session_destroy);
  const headrace_context &running = *headrace_session_context(opened);
  if (Error error = invocation.run(&running))
    return error;
  for (auto [position, path] : files)
    if (Error error = writeNpy(invocation.getOutput(position), path))
      return error;
  if (!command.tracePath.empty())
    if (Error error = trace(invocation, running, command.tracePath))
      return error;
  if (Error error = command.profile ? profile(invocation, running, llvm::outs()) : Error::success())
    return error;
  return command.benchmark ? benchmark(invocation, running, llvm::outs()) : Error::success();
}

static LogicalResult runModel(const RunCommand &command, Tool &tool) {
  if (command.signatures.size() > 1)
    return tool.fail("only one signature can run at a time");
  std::vector<Invocation::Input> inputs;
  for (StringRef input : command.inputs) {
    auto [name, path] = input.rsplit('=');
    if (path.empty())
      return tool.fail("expected --input NAME=FILE.npy, got '" + input + "'");
    Expected<Array> value = readNpy(path, &tool.context);
    if (!value)
      return tool.check(value.takeError());
    inputs.emplace_back(name.str(), *value);
  }
  std::optional<LoadedModel> model;
  if (failed(loadForRun(command, tool, inputs, model)) ||
      failed(tool.check(
          model->selectEntry(command.signatures.empty() ? "" : command.signatures.front()))))
    return failure();
  Expected<Invocation> invocation = Invocation::create(*model, inputs, &tool.context);
  return tool.check(invocation ? runAndSave(command, *model, tool.runtime.get(), *invocation)
                               : invocation.takeError());
}

int execute(const CompileCommand &command) {
  Tool tool(command);
  InputFiles read;
  llvm::for_each(plugins::getPaths(), InputFiles::note);
  if (failed(tool.checkChoices()) || failed(compileModel(command, tool)))
    return 1;
  if (command.depfilePath.empty())
    return 0;
  return succeeded(tool.check(read.writeDepfile(command.depfilePath, command.outputPath))) ? 0 : 1;
}

int execute(const RunCommand &command) {
  Tool tool(command);
  return succeeded(tool.checkChoices()) && succeeded(runModel(command, tool)) ? 0 : 1;
}

} // namespace headrace
