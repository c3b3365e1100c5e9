#include "Call.h"

#include "headrace-c/runtime.h"

namespace headrace::graph {

using namespace std::chrono_literals;

static constexpr auto kInterruptPeriod = 20ms;

Call::Call(const LoadedModel &model, const headrace_context &base, SharedState &shared, Host &host,
           Options options)
    : model(model), entry(model.getEntry()), context(base), shared(shared), host(host),
      options(options), symbols(entry.symbol_count, -1) {
  if (options.timeoutMs > 0)
    deadline = Clock::now() + std::min(options.timeoutMs, int64_t{1} << 40) * 1ms;
  context.user_data = this;
  context.device = options.device;
  context.is_cancelled = [](const headrace_context *self) -> int { return of(self).mustStop(); };
  context.next_random_run = [](const headrace_context *self) {
    return of(self).options.salt +
           of(self).shared.randomRuns.fetch_add(1, std::memory_order_relaxed);
  };
  context.call_host = [](const headrace_context *self, const char *target, int64_t inputCount,
                         const headrace_tensor *inputs, int64_t outputCount,
                         headrace_tensor *results) -> int {
    // The callback may run this session too.
    of(self).unlockVariables();
    bool succeeded = of(self).host.call(target, ArrayRef(inputs, inputCount),
                                        MutableArrayRef(results, outputCount));
    of(self).lockVariables();
    // It may also have moved the variables to another device, and asking for them brings them back.
    const headrace_model &descriptor = of(self).model.getDescriptor();
    succeeded &= descriptor.variable_count == 0 || self->variables(self, &descriptor);
    return succeeded ? 0 : 1;
  };
}

Call::~Call() {
  for (Output &output : outputs)
    if (output.block)
      context.release(&context, output.block);
}

void Call::lockVariables() {
  if (model.getDescriptor().variable_count > 0)
    options.writesVariables ? shared.variablesLock.lock() : shared.variablesLock.lock_shared();
}

void Call::unlockVariables() {
  if (model.getDescriptor().variable_count > 0)
    options.writesVariables ? shared.variablesLock.unlock() : shared.variablesLock.unlock_shared();
}

/// Reading the clock would be most of a short iteration, so it is read less often while it shows
/// that they are short.
bool Call::mustStop() {
  if (--questionsUntilClock > 0)
    return false;
  constexpr int kMaxStride = 64;
  Clock::time_point now = Clock::now();
  questionsUntilClock = stride = now - lastClock < 50us ? std::min(stride * 2, kMaxStride) : 1;
  if (std::exchange(lastClock, now) == Clock::time_point())
    nextCheck = now + kInterruptPeriod;
  isLate = now >= deadline;
  if (isLate || shared.isClosed)
    return true;
  if (now < nextCheck)
    return false;
  nextCheck = now + kInterruptPeriod;
  // A signal's handler may run this session too.
  unlockVariables();
  bool isInterrupted = host.isInterrupted();
  lockVariables();
  return isInterrupted;
}

Error Call::addInput(const Buffer &value) {
  const headrace_tensor_info &info = *entry.inputs[buffers.size()];
  for (auto [size, given] : llvm::zip(ArrayRef(info.shape, info.rank), value.shape)) {
    if (size >= HEADRACE_DYNAMIC_SIZE)
      continue;
    int64_t earlier = std::exchange(symbols[HEADRACE_SYMBOLIC_SIZE(size)], given);
    if (earlier >= 0 && earlier != given)
      return makeError(Status::WrongValue, "input '" + Twine(info.name) + "': expected size " +
                                               Twine(earlier) + " for '" +
                                               entry.symbols[HEADRACE_SYMBOLIC_SIZE(size)] +
                                               "', got " + Twine(given));
  }
  buffers.push_back(value.data);
  return Error::success();
}

int Call::prepareOutputs() {
  outputs.resize(entry.output_count);
  SmallVector<int64_t, 16> measured(1);
  for (auto [i, output] : llvm::enumerate(outputs)) {
    output.shape.assign(ArrayRef(entry.outputs[i]->shape, entry.outputs[i]->rank));
    measured.append(llvm::count(output.shape, HEADRACE_DYNAMIC_SIZE), 0);
  }
  if (int status = measured.size() > 1 ? entry.measure(symbols.data(), measured.data()) : 0)
    return status;
  const int64_t *next = measured.data() + 1;
  for (auto [i, output] : llvm::enumerate(outputs)) {
    if (entry.outputs[i]->is_allocated) {
      buffers.append({static_cast<void *>(&output.block), output.shape.data()});
      continue;
    }
    for (int64_t &size : output.shape)
      size = size == HEADRACE_DYNAMIC_SIZE ? *next++ : size;
    buffers.push_back(host.makeOutput(i, entry.outputs[i]->element_type, output.shape).data());
    if (!buffers.back())
      return HEADRACE_OUT_OF_MEMORY;
  }
  return HEADRACE_OK;
}

int Call::collectOutputs() {
  for (auto [i, output] : llvm::enumerate(outputs)) {
    if (!entry.outputs[i]->is_allocated)
      continue;
    MutableArrayRef<char> memory = host.makeOutput(i, entry.outputs[i]->element_type, output.shape);
    if (!memory.data())
      return HEADRACE_OUT_OF_MEMORY;
    if (!context.device)
      std::copy_n(static_cast<char *>(output.block), memory.size(), memory.data());
    else if (int status =
                 headrace_device_copy(&context, memory.data(), output.block, memory.size()))
      return status;
  }
  return HEADRACE_OK;
}

Error Call::describe(int status) const {
  if (status == HEADRACE_CANCELLED && isLate)
    return makeError(Status::DeadlineExceeded, "the run took longer than its timeout");
  std::string text = llvm::toString(model.check(status));
  if (status >= HEADRACE_FIRST_FAULT)
    return makeError(StringRef(text).ends_with("' is not initialized") ? Status::FailedPrecondition
                                                                       : Status::InvalidArgument,
                     text);
  return makeError(status == HEADRACE_CANCELLED       ? Status::Cancelled
                   : status == HEADRACE_OUT_OF_MEMORY ? Status::ResourceExhausted
                                                      : Status::Internal,
                   text);
}

Error Call::run() {
  int status = prepareOutputs();
  if (status == HEADRACE_OK) {
    host.unlocked([&] {
      lockVariables();
      status = entry.invoke(&context, symbols.data(), buffers.data());
      unlockVariables();
    });
  }
  if (status == HEADRACE_OK)
    status = collectOutputs();
  return status == HEADRACE_OK ? Error::success() : describe(status);
}

} // namespace headrace::graph
