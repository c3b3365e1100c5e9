#include "Call.h"

#include "headrace-c/cluster.h"
#include "headrace-c/runtime.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Driver/Timeline.h"

#include <future>
#include <list>

namespace headrace::graph {

Call::Call(const Part &part, const headrace_context &base, Run &run, Transfers *transfers)
    : part(part), entry(part.model.getEntry()), base(base), context(base), run(run),
      transfers(transfers), symbols(entry.symbol_count, -1) {
  context.user_data = this;
  context.device = part.gpu ? part.gpu->context->device : nullptr;
  context.is_cancelled = [](const headrace_context *self) -> int {
    return of(self).run.mustStop(/*isInside=*/true);
  };
  context.next_random_run = [](const headrace_context *self) {
    return of(self).run.getRandomRun();
  };
  context.call_host = [](const headrace_context *self, const char *target, int64_t inputCount,
                         const headrace_tensor *inputs, int64_t outputCount,
                         headrace_tensor *results) {
    return of(self).callHost(target, ArrayRef(inputs, inputCount),
                             MutableArrayRef(results, outputCount));
  };
  if (base.run_graph)
    context.run_graph = [](const headrace_context *self, auto... arguments) {
      return of(self).runGraph(arguments...);
    };
}

Call::~Call() {
  for (Output &output : outputs)
    if (output.block)
      context.release(&context, output.block);
}

/// Another run may have moved them to another device, and asking for them brings them back.
bool Call::keepVariablesHere() {
  const headrace_model &descriptor = part.model.getDescriptor();
  int current = run.getGeneration();
  return descriptor.variable_count == 0 || generation.exchange(current) == current ||
         context.variables(&context, &descriptor);
}

int Call::runGraph(int64_t count, const headrace_task_info *tasks, const int32_t *successors,
                   headrace_graph_task body, void *frame, int32_t *stop) {
  auto runInside = [&](int64_t task) -> int {
    run.enter();
    int result = keepVariablesHere() ? body(frame, task) : HEADRACE_NO_SESSION;
    run.leave();
    return result;
  };
  headrace_context waiting = context;
  waiting.is_cancelled = [](const headrace_context *self) -> int {
    return of(self).run.mustStop(/*isInside=*/false);
  };
  run.share();
  run.leave();
  int result = base.run_graph(
      &waiting, count, tasks, successors,
      [](void *task, int64_t number) {
        return (*static_cast<decltype(runInside) *>(task))(number);
      },
      &runInside, stop);
  run.enter();
  return keepVariablesHere() ? result : HEADRACE_NO_SESSION;
}

Error Call::exchange(StringRef target, ArrayRef<headrace_tensor> inputs,
                     MutableArrayRef<headrace_tensor> results) {
  auto [verb, rest] = target.drop_front(std::strlen(HEADRACE_RUNTIME_TARGET)).split(' ');
  if (verb != "send" && verb != "receive") {
    int result = headrace_cluster_call(&context, target.str().c_str(), std::ssize(inputs),
                                       inputs.data(), std::ssize(results), results.data());
    if (result == HEADRACE_OK)
      return Error::success();
    return makeError(result == HEADRACE_CANCELLED       ? Status::Cancelled
                     : result == HEADRACE_CLUSTER_ERROR ? Status::Unavailable
                                                        : Status::InvalidArgument,
                     headrace_last_error());
  }
  auto [number, name] = rest.split(' ');
  int64_t channel = 0;
  std::optional<dfg::DeviceName> other = dfg::DeviceName::parse(name);
  if (!transfers || !other || number.getAsInteger(10, channel) ||
      inputs.size() + results.size() != 1)
    return makeError(Status::InvalidArgument, "the step has no other device to exchange with");
  if (!inputs.empty())
    return transfers->send(channel, *other, inputs.front());
  run.leave();
  Error error = transfers
                    ->receive(channel, *other, part.device, results.front(),
                              [&] { return run.mustStop(/*isInside=*/false); })
                    .moveInto(received);
  run.enter();
  if (error || received)
    return error;
  return makeError(Status::Cancelled, "the run was cancelled");
}

int Call::callHost(StringRef target, ArrayRef<headrace_tensor> inputs,
                   MutableArrayRef<headrace_tensor> results) {
  bool succeeded = true;
  if (target.starts_with(HEADRACE_RUNTIME_TARGET))
    llvm::handleAllErrors(exchange(target, inputs, results), [&](const StatusError &error) {
      exchangeFailure = {error.status, error.text};
      succeeded = false;
    });
  else
    run.callOut([&] { succeeded = run.getHost().call(target, inputs, results); });
  return keepVariablesHere() && succeeded ? 0 : 1;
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
    buffers.push_back(
        run.getHost().makeOutput(i, entry.outputs[i]->element_type, output.shape).data());
    if (!buffers.back())
      return HEADRACE_OUT_OF_MEMORY;
  }
  return HEADRACE_OK;
}

Error Call::prepare(ArrayRef<Buffer> inputs) {
  for (const Buffer &value : inputs)
    if (Error error = addInput(value))
      return error;
  status = prepareOutputs();
  return getError();
}

void Call::invoke() {
  std::optional<Timeline::Probe> probe;
  if (Timeline *timeline = run.getHost().getTimeline())
    probe.emplace(*timeline, context, part.device.str());
  run.enter();
  status = entry.invoke(probe ? &probe->getContext() : &context, symbols.data(), buffers.data());
  run.leave();
  // The runtime keeps its messages for each thread.
  if (status == HEADRACE_DEVICE_ERROR)
    exchangeFailure = {Status::Internal, headrace_last_error()};
  if (status != HEADRACE_OK)
    run.abort();
}

Error Call::collectOutputs() {
  for (auto [i, output] : llvm::enumerate(outputs)) {
    if (!entry.outputs[i]->is_allocated || status != HEADRACE_OK)
      continue;
    MutableArrayRef<char> memory =
        run.getHost().makeOutput(i, entry.outputs[i]->element_type, output.shape);
    if (!memory.data())
      status = HEADRACE_OUT_OF_MEMORY;
    else if (context.device)
      status = headrace_device_copy(&context, memory.data(), output.block, memory.size());
    else
      std::copy_n(static_cast<char *>(output.block), memory.size(), memory.data());
  }
  return getError();
}

/// Each exchange has a fault of its own, which names its node. Only the message tells it from the
/// fault of another task, which may be reported instead.
bool Call::wasStopped() const {
  return status == HEADRACE_CANCELLED ||
         (exchangeFailure && exchangeFailure->first == Status::Cancelled &&
          StringRef(part.model.getDescriptor().error(status)).ends_with(host::kExchangeFault));
}

Error Call::getError() const {
  if (status == HEADRACE_OK)
    return Error::success();
  if (wasStopped())
    return run.isLate()
               ? makeError(Status::DeadlineExceeded, "the run took longer than its timeout")
               : makeError(Status::Cancelled, part.model.getDescriptor().error(HEADRACE_CANCELLED));
  std::string text = llvm::toString(part.model.check(status));
  if (StringRef node = text; exchangeFailure && node.consume_back(host::kExchangeFault))
    return makeError(exchangeFailure->first, node + exchangeFailure->second);
  if (status == HEADRACE_DEVICE_ERROR && exchangeFailure)
    text = exchangeFailure->second;
  if (status >= HEADRACE_FIRST_FAULT)
    return makeError(StringRef(text).ends_with("' is not initialized") ? Status::FailedPrecondition
                                                                       : Status::InvalidArgument,
                     text);
  return makeError(status == HEADRACE_OUT_OF_MEMORY ? Status::ResourceExhausted : Status::Internal,
                   text);
}

/// The first part runs on this thread, which then waits for the others and listens to the program.
static Error invokeAll(std::list<Call> &calls, Run &run) {
  using namespace std::chrono_literals;
  std::vector<std::future<void>> others;
  run.share();
  for (Call &call : llvm::drop_begin(calls))
    others.push_back(std::async(std::launch::async, &Call::invoke, &call));
  calls.front().invoke();
  for (std::future<void> &other : others)
    while (other.wait_for(5ms) != std::future_status::ready)
      run.mustStop(/*isInside=*/false);
  run.end();
  for (Call &call : calls)
    if (call.hasOwnFault())
      return call.getError();
  for (Call &call : calls)
    if (Error error = call.getError())
      return error;
  return Error::success();
}

Error runParts(const Parts &parts, ArrayRef<Buffer> inputs, const headrace_context &base,
               Run &run) {
  if (parts.own.size() == 1 && parts.ranks.size == 1) {
    Call call(parts.own.front(), base, run, nullptr);
    if (Error error = call.prepare(inputs))
      return error;
    run.getHost().unlocked([&] {
      call.invoke();
      run.end();
    });
    return call.collectOutputs();
  }

  Transfers transfers(parts.ranks, parts.signature);
  if (Error error = transfers.begin())
    return error;
  std::list<Call> calls;
  std::optional<Error> outcome;
  for (const Part &part : parts.own)
    if (!outcome)
      if (Error error = calls.emplace_back(part, base, run, &transfers).prepare(inputs))
        outcome = std::move(error);
  run.getHost().unlocked([&] {
    Error own = outcome ? std::move(*outcome) : invokeAll(calls, run);
    outcome.emplace(
        transfers.finish(std::move(own), [&] { return run.mustStop(/*isInside=*/false); }));
  });
  return *outcome ? std::move(*outcome) : calls.front().collectOutputs();
}

} // namespace headrace::graph
