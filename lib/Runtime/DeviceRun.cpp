// One run of a model for a GPU. The model's host program is the same as for a CPU, and gets a
// context whose memory is the device's.
#include "Failure.h"
#include "Program.h"
#include "headrace-c/runtime.h"
#include "headrace/Runtime/Tensors.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <optional>
#include <utility>

namespace headrace::runtime {

namespace {

/// If a failure ends its scope, waits for the copies that still use the host's memory.
class CopyGuard {
public:
  explicit CopyGuard(const Gpu &gpu) : gpu(gpu) {}
  ~CopyGuard() {
    if (std::uncaught_exceptions() > earlier)
      attempt([&] { gpu.wait(); });
  }
  CopyGuard(const CopyGuard &) = delete;
  CopyGuard &operator=(const CopyGuard &) = delete;

private:
  const Gpu &gpu;
  int earlier = std::uncaught_exceptions();
};

class DeviceRun {
public:
  DeviceRun(const headrace_context *outer, const headrace_model &model)
      : outer(outer), model(model), gpu(Gpu::of(outer)), current(gpu),
        program(gpu.load(*model.program)), inner{} {
    std::memcpy(&inner, outer, std::min<size_t>(outer->size, sizeof inner));
    connect();
  }
  ~DeviceRun() {
    for (void *block : blocks)
      gpu.release(block);
  }
  DeviceRun(const DeviceRun &) = delete;
  DeviceRun &operator=(const DeviceRun &) = delete;

  static DeviceRun &of(const headrace_context *context) {
    return *static_cast<DeviceRun *>(context->runtime);
  }

  int run(const headrace_entry_info &entry, headrace_invoke body, const int64_t *symbols,
          void *const *buffers) {
    if (outer->workspace && !gpu.holds(outer->workspace))
      return HEADRACE_INVALID_WORKSPACE;
    CopyGuard copying(gpu);
    if (int status = bind(entry, symbols, buffers))
      return status;
    int status = body(&inner, symbols, bound.data());
    if (failure)
      throw Refusal(*failure);
    // What was launched before a fault takes effect, as it would on a CPU.
    flush();
    if (status == HEADRACE_OK)
      deliver();
    gpu.wait();
    return status;
  }

  /// No exception may pass through the model, so the first failure is kept and ends all work.
  template <typename Body>
  int guard(const Body &body) {
    if (!failure)
      if (headrace_status status = attempt(body))
        failure = Refusal{status, headrace_last_error()};
    return failure ? failure->status : HEADRACE_OK;
  }

  void launch(int64_t kernel, int64_t blockCount, int64_t splits, const void *words) {
    // A loop that never asks the device anything would otherwise never start.
    constexpr size_t kMaxPending = 4096;
    if (blockCount > 0)
      program->record(pending, kernel, blockCount, splits, words);
    if (pending.kernels.size() == kMaxPending)
      flush();
  }

  void *getConstant(int64_t number, const void *data, int64_t bytes) {
    return program->getConstant(number, data, bytes);
  }

  void read(void *to, const void *from, size_t bytes) {
    flush();
    CopyGuard copying(gpu);
    gpu.startCopy(to, from, bytes);
    gpu.wait();
  }

  void *getStream() {
    flush();
    return gpu.stream;
  }

private:
  struct Output {
    const headrace_tensor_info *info;
    /// The caller's buffer, or for an allocated output, where its address and its shape go.
    void *const *buffers;
    void *block;
    size_t bytes;
  };

  void connect() {
    inner.size = sizeof inner;
    inner.runtime = this;
    // The caller's functions would take `runtime` for their own.
    inner.parallel_for = nullptr;
    inner.run_graph = nullptr;
    inner.allocate = [](const headrace_context *self, size_t bytes) {
      void *block = nullptr;
      of(self).guard([&] { block = of(self).allocate(bytes); });
      return block;
    };
    inner.release = [](const headrace_context *self, void *block) {
      of(self).guard([&] { of(self).recycle(block); });
    };
    inner.is_cancelled = [](const headrace_context *self) -> int {
      const headrace_context *outer = of(self).outer;
      return of(self).failure || (outer->is_cancelled && outer->is_cancelled(outer));
    };
    if (outer->next_random_run)
      inner.next_random_run = [](const headrace_context *self) {
        return of(self).outer->next_random_run(of(self).outer);
      };
    if (outer->trace)
      inner.trace = [](const headrace_context *self, int64_t launch, const char *nodes, int done) {
        of(self).guard([&] { of(self).read(nullptr, nullptr, 0); });
        of(self).outer->trace(of(self).outer, launch, nodes, done);
      };
    inner.variables = [](const headrace_context *self, const headrace_model *) {
      headrace_variable *const *table = nullptr;
      of(self).guard([&] { table = of(self).fetchVariables(); });
      return table;
    };
    if (outer->call_host)
      inner.call_host = [](const headrace_context *self, const char *target, int64_t inputCount,
                           const headrace_tensor *inputs, int64_t outputCount,
                           headrace_tensor *outputs) {
        int status = 1;
        int problem = of(self).guard([&] {
          status = of(self).callHost(target, std::span(inputs, inputCount),
                                     std::span(outputs, outputCount));
        });
        return problem ? problem : status;
      };
  }

  void flush() {
    if (!pending.kernels.empty())
      program->start(pending);
    pending.kernels.clear();
    pending.words.clear();
  }

  /// The run keeps its blocks to the end, since launches that it has not started may use them.
  void *allocate(size_t bytes) {
    if (auto fit = spare.lower_bound(bytes); fit != spare.end())
      return spare.extract(fit).mapped();
    return blocks.emplace_back() = gpu.allocate(bytes);
  }

  /// A tensor that grows in a loop leaves many blocks behind, so those go back as they come.
  void recycle(void *block) {
    constexpr size_t kMaxSpare = 16;
    spare.emplace(gpu.getCapacity(block), block);
    if (spare.size() <= kMaxSpare)
      return;
    flush();
    void *smallest = spare.extract(spare.begin()).mapped();
    std::erase(blocks, smallest);
    gpu.release(smallest);
  }

  headrace_variable *const *fetchVariables() {
    takeFailure();
    headrace_variable *const *table = outer->variables ? outer->variables(outer, &model) : nullptr;
    if (headrace_status status = table ? HEADRACE_OK : takeFailure())
      throw Refusal{status, headrace_last_error()};
    return table;
  }

  /// Kernels need the alignment of their widest loads.
  bool isUsable(const void *buffer, size_t bytes) const {
    constexpr size_t kAlignment = 16;
    return bytes == 0 || (toAddress(buffer) % kAlignment == 0 && gpu.holds(buffer));
  }

  int bind(const headrace_entry_info &entry, const int64_t *symbols, void *const *buffers) {
    std::span outputInfos(entry.outputs, entry.output_count);
    std::vector<int64_t> measured(1), shape;
    for (const headrace_tensor_info *info : outputInfos)
      measured.resize(measured.size() + info->rank);
    if (int status = entry.measure(symbols, measured.data()))
      return status;
    auto measure = [&, next = measured.begin()](const headrace_tensor_info &info) mutable {
      shape.assign(info.shape, info.shape + info.rank);
      for (int64_t &size : shape)
        size = size >= 0                       ? size
               : size == HEADRACE_DYNAMIC_SIZE ? *++next
                                               : symbols[HEADRACE_SYMBOLIC_SIZE(size)];
      return countBytes(info.element_type, shape);
    };

    for (const headrace_tensor_info *info : std::span(entry.inputs, entry.input_count)) {
      void *given = *buffers++;
      size_t bytes = measure(*info);
      bound.push_back(isUsable(given, bytes) ? given : allocate(bytes));
      if (bound.back() != given)
        gpu.startCopy(bound.back(), given, bytes);
    }
    outputs.reserve(outputInfos.size());
    for (const headrace_tensor_info *info : outputInfos) {
      Output &output = outputs.emplace_back(
          Output{info, buffers, nullptr, info->is_allocated ? 0 : measure(*info)});
      if (info->is_allocated)
        bound.insert(bound.end(), {static_cast<void *>(&output.block), buffers[1]});
      else
        bound.push_back(output.block =
                            isUsable(*buffers, output.bytes) ? *buffers : allocate(output.bytes));
      buffers += info->is_allocated ? 2 : 1;
    }
    return HEADRACE_OK;
  }

  /// An output whose shape depends on the data goes to the host, in a block of the caller's
  /// context.
  void deliver() {
    auto release = [&](void *block) {
      outer->release ? outer->release(outer, block) : std::free(block);
    };
    std::vector<std::pair<void **, std::unique_ptr<void, decltype(release)>>> allocated;
    CopyGuard copying(gpu);
    for (Output &output : outputs) {
      void *to = output.buffers[0];
      if (output.info->is_allocated) {
        output.bytes =
            countBytes(output.info->element_type,
                       std::span(static_cast<int64_t *>(output.buffers[1]), output.info->rank));
        size_t capacity = (output.bytes | (HEADRACE_ALIGNMENT - 1)) + 1;
        to = outer->allocate ? outer->allocate(outer, capacity)
                             : std::aligned_alloc(HEADRACE_ALIGNMENT, capacity);
        if (!to)
          throw std::bad_alloc();
        allocated.emplace_back(static_cast<void **>(output.buffers[0]),
                               std::unique_ptr<void, decltype(release)>(to, release));
      }
      if (to != output.block)
        gpu.startCopy(to, output.block, output.bytes);
    }
    if (!allocated.empty())
      gpu.wait();
    for (auto &[slot, block] : allocated)
      *slot = block.release();
  }

  int callHost(const char *target, std::span<const headrace_tensor> inputs,
               std::span<headrace_tensor> results) {
    auto getBytes = [](const headrace_tensor &tensor) {
      return countBytes(tensor.element_type, std::span(tensor.shape, tensor.rank));
    };
    std::vector<headrace_tensor> arguments(inputs.begin(), inputs.end());
    std::vector<std::vector<char>> copies;
    read(nullptr, nullptr, 0);
    for (headrace_tensor &argument : arguments) {
      std::vector<char> &copy = copies.emplace_back(getBytes(argument));
      read(copy.data(), std::exchange(argument.data, copy.data()), copy.size());
    }
    if (int status = outer->call_host(outer, target, std::ssize(arguments), arguments.data(),
                                      std::ssize(results), results.data()))
      return status;
    // The callback may have moved variables to the host.
    fetchVariables();
    for (void *block : std::exchange(lent, {}))
      recycle(block);
    CopyGuard copying(gpu);
    for (headrace_tensor &result : results) {
      void *block = lent.emplace_back(allocate(getBytes(result)));
      gpu.startCopy(block, std::exchange(result.data, block), getBytes(result));
    }
    gpu.wait();
    return 0;
  }

  const headrace_context *outer;
  const headrace_model &model;
  Gpu &gpu;
  Gpu::Current current;
  std::shared_ptr<Program> program;
  headrace_context inner;

  std::optional<Refusal> failure;
  Sequence pending;
  std::vector<void *> bound, blocks, lent;
  std::multimap<size_t, void *> spare;
  std::vector<Output> outputs;
};

} // namespace

const headrace_device kDeviceFunctions{
    [](const headrace_context *context, const headrace_model *model, int64_t entry,
       headrace_invoke body, const int64_t *symbols, void *const *buffers) {
      int status = HEADRACE_OK;
      int problem = attempt([&] {
        status = DeviceRun(context, *model).run(*model->entries[entry], body, symbols, buffers);
      });
      return problem ? problem : status;
    },
    [](const headrace_context *context, int64_t kernel, int64_t blocks, int64_t splits,
       const void *words) {
      DeviceRun &run = DeviceRun::of(context);
      run.guard([&] { run.launch(kernel, blocks, splits, words); });
    },
    [](const headrace_context *context, int64_t number, const void *data, int64_t bytes) {
      DeviceRun &run = DeviceRun::of(context);
      void *address = nullptr;
      run.guard([&] { address = run.getConstant(number, data, bytes); });
      return address;
    },
    [](const headrace_context *context, void *to, const void *from, int64_t bytes) {
      DeviceRun &run = DeviceRun::of(context);
      return run.guard([&] { run.read(to, from, bytes); });
    },
    [](const headrace_context *context, void **stream) {
      DeviceRun &run = DeviceRun::of(context);
      return run.guard([&] { *stream = run.getStream(); });
    }};

} // namespace headrace::runtime
