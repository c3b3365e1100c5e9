#ifndef HEADRACE_DRIVER_LOADEDMODEL_H
#define HEADRACE_DRIVER_LOADEDMODEL_H

#include "headrace-c/abi.h"
#include "headrace/Evaluator/Array.h"
#include "llvm/Support/MemoryBuffer.h"

namespace headrace {

/// Compiled code in this process, from an object that exports `headrace_default_model`.
class LoadedModel {
public:
  static Expected<LoadedModel> fromObject(std::unique_ptr<llvm::MemoryBuffer> object);
  static Expected<LoadedModel> fromSharedLibrary(StringRef path);

  const headrace_model &getDescriptor() const { return *model; }
  bool isForGpu() const { return model->abi_version >= 2 && model->program; }
  /// The first entry point, unless selectEntry chose another.
  const headrace_entry_info &getEntry() const { return *model->entries[entry]; }
  /// An empty name means the only entry point, or else the default signature.
  Error selectEntry(StringRef name);
  /// A failure that holds the model's message for a non-zero `status`.
  Error check(int status) const;

private:
  static Expected<LoadedModel> create(std::shared_ptr<void> code, const void *descriptor);

  std::shared_ptr<void> code;
  const headrace_model *model = nullptr;
  size_t entry = 0;
};

/// A model bound to its inputs and to memory for its outputs, ready to run any number of times.
class Invocation {
public:
  using Input = std::pair<std::string, Array>;

  /// Checks the inputs against the model's, and takes the symbolic sizes from them.
  static Expected<Invocation> create(const LoadedModel &model, ArrayRef<Input> inputs,
                                     MLIRContext *context);
  Error run(const headrace_context *context);
  /// The position of an output, where "y" and "y:0" are the same.
  Expected<size_t> findOutput(StringRef name) const;
  const Array &getOutput(size_t position) const { return outputs[position].value; }

private:
  struct Output {
    Array value;
    void *block = nullptr;
    std::vector<int64_t> shape;
  };

  explicit Invocation(const LoadedModel &model) : model(&model) {}
  Error bind(const headrace_tensor_info &info, const Array &value);
  Error prepareOutputs(MLIRContext *context);

  const LoadedModel *model;
  std::vector<int64_t> symbols;
  std::vector<Array> inputs;
  std::vector<Output> outputs;
  std::vector<void *> buffers;
};

} // namespace headrace

#endif
