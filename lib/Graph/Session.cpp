#include "headrace/Graph/Session.h"

#include "SessionRuntime.h"
#include "TaskGraph.h"

#include <random>

namespace headrace::graph {

uint64_t drawEntropy() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

Error toError(int status) {
  if (status == HEADRACE_OK)
    return Error::success();
  return makeError(status == HEADRACE_OUT_OF_MEMORY ? Status::ResourceExhausted
                                                    : Status::InvalidArgument,
                   headrace_last_error());
}

Expected<std::shared_ptr<Session>> Session::create(int threads, Placement placement,
                                                   int taskThreads) {
  auto session = std::make_shared<Session>();
  session->placement = placement;
  Runtime &runtime = *(session->runtime = std::make_shared<Runtime>());
  if (headrace_context_create_with_limits(threads, taskThreads, &runtime.threads) != HEADRACE_OK ||
      headrace_session_create(nullptr, runtime.threads, &runtime.variables) != HEADRACE_OK)
    return makeError(Status::WrongValue, headrace_last_error());
  return session;
}

bool Session::runTasks(ArrayRef<std::vector<int32_t>> after, function_ref<bool(int64_t)> runTask,
                       Host &host) {
  std::shared_ptr<Runtime> kept = runtime;
  // In a closed session, the first step says so.
  headrace_context none{};
  bool succeeded = false;
  host.unlocked(
      [&] { succeeded = runTaskGraph(kept ? *kept->threads : none, after, runTask, host); });
  return succeeded;
}

void Session::close() {
  if (runtime)
    std::exchange(runtime, nullptr)->isClosed = true;
}

std::optional<Array> Session::readVariable(StringRef name, MLIRContext *context, Host &host) {
  std::shared_ptr<Runtime> kept = runtime;
  const headrace_variable_info *info =
      kept ? headrace_session_find(kept->variables, name.str().c_str()) : nullptr;
  if (!info)
    return std::nullopt;
  Array value(RankedTensorType::get(ArrayRef(info->shape, info->rank),
                                    dfg::getTypeByName(context, info->element_type)));
  int status = HEADRACE_OK;
  host.unlocked([&] {
    std::shared_lock lock(kept->variablesLock);
    status =
        headrace_session_read(kept->variables, info->name, value.data(), value.getBytes().size());
  });
  return status == HEADRACE_OK ? std::optional(value) : std::nullopt;
}

Error Session::writeVariable(StringRef name, const Array &value, Host &host) {
  std::shared_ptr<Runtime> kept = runtime;
  if (!kept)
    return makeError(Status::Cancelled, "the session has been closed");
  std::string terminated = name.str(), type = dfg::getTypeName(value.getElementType());
  headrace_variable_info info{terminated.c_str(), type.c_str(), std::ssize(value.getShape()),
                              value.getShape().data(), std::ssize(value.getBytes())};
  int status = headrace_session_add_variable(kept->variables, &info);
  if (status == HEADRACE_OK)
    host.unlocked([&] {
      std::unique_lock lock(kept->variablesLock);
      status = headrace_session_set(kept->variables, info.name, value.data(), info.byte_size);
    });
  return toError(status);
}

Session::RandomState Session::getRandomState() const {
  return runtime ? RandomState(runtime->salt, runtime->randomRuns) : RandomState();
}

void Session::setRandomState(RandomState state) {
  if (runtime)
    std::tie(runtime->salt, runtime->randomRuns, runtime->isRepeatable) =
        std::tuple(state.first, state.second, true);
}

} // namespace headrace::graph
