#include "Inspection/Report.h"
#include "Inspection/SavedStages.h"
#include "Tool.h"
#include "headrace/Driver/Artifacts.h"
#include "headrace/Driver/Listing.h"
#include "headrace/OpLibrary/Plugins.h"
#include "headrace/Support/Files.h"
#include "headrace/Support/InputFiles.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"

namespace headrace {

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

} // namespace headrace
