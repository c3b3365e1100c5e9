#include "Tool.h"
#include "headrace-c/runtime.h"
#include "headrace/Driver/Timing.h"
#include "headrace/Formats/Npy.h"

namespace headrace {

using OwnedContext = std::shared_ptr<headrace_context>;

static Expected<OwnedContext> startRuntime(int threads, bool needsGpu) {
  headrace_context *created = nullptr;
  if ((needsGpu ? headrace_context_create_cuda(0, threads, &created)
                : headrace_context_create(threads, &created)) != HEADRACE_OK)
    return makeError(headrace_last_error());
  return OwnedContext(created, headrace_context_destroy);
}

static LogicalResult loadForRun(const RunCommand &command, Tool &tool,
                                ArrayRef<Invocation::Input> inputs,
                                std::optional<LoadedModel> &model, OwnedContext &runtime) {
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
    return tool.check(startRuntime(command.threads, model->isForGpu()).moveInto(runtime));
  }
  if (failed(tool.check(startRuntime(command.threads, tool.gpu.has_value()).moveInto(runtime))))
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
    options.gpu->chips = {"sm_" + std::to_string(headrace_device_capability(runtime.get()))};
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
  OwnedContext runtime;
  std::optional<LoadedModel> model;
  if (failed(loadForRun(command, tool, inputs, model, runtime)) ||
      failed(tool.check(
          model->selectEntry(command.signatures.empty() ? "" : command.signatures.front()))))
    return failure();
  Expected<Invocation> invocation = Invocation::create(*model, inputs, &tool.context);
  return tool.check(invocation ? runAndSave(command, *model, runtime.get(), *invocation)
                               : invocation.takeError());
}

int execute(const RunCommand &command) {
  Tool tool(command);
  return succeeded(tool.checkChoices()) && succeeded(runModel(command, tool)) ? 0 : 1;
}

} // namespace headrace
