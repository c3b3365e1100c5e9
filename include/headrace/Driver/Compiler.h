#ifndef HEADRACE_DRIVER_COMPILER_H
#define HEADRACE_DRIVER_COMPILER_H

#include "headrace/Dialect/DFG/Transforms/Prune.h"
#include "headrace/Evaluator/Array.h"
#include "headrace/Formats/SavedModel.h"
#include "llvm/Support/MemoryBuffer.h"

#include <variant>

namespace headrace {

struct TensorInfo {
  std::string name;
  RankedTensorType type;
  /// For an input: the position in Signature::symbols of each dynamic dimension.
  SmallVector<size_t> symbols;
  /// For an output: its shape depends on the data, so the model allocates it.
  bool isAllocated = false;
  /// The tensor of a signature's key, or the key of a tensor.
  std::string alias;
};

/// The arguments and results of an entry point.
struct Signature {
  /// The entry point's name, or "run".
  std::string name;
  /// What its functions' names have after the model's: nothing for an object's only entry point,
  /// else like "_encode".
  std::string infix;
  SmallVector<std::string> symbols;
  SmallVector<TensorInfo> inputs, outputs;
  /// Known only if it depends on no symbol.
  std::optional<int64_t> workspaceBytes;
};

enum class Stage : uint8_t { DFG, Linalg, LLVM, Assembly, Object, PTX };

struct GpuOptions {
  /// Like "sm_90". The object holds a cubin for each. None means sm_80 and sm_90.
  SmallVector<std::string> chips;
  /// Lets tensor cores round the operands of float32 products to 10 bits of mantissa.
  bool allowsTf32 = false;
};

/// Reads a device, `cpu` or `cuda`, and a precision, `float32` or `tf32`. Gives nothing for the
/// CPU.
Expected<std::optional<GpuOptions>> parseDevice(StringRef device, StringRef precision,
                                                ArrayRef<std::string> chips = {});

class CompileObserver;

struct CompileOptions {
  /// The prefix of the exported symbols. It must be a C identifier.
  std::string name = "model";
  std::string triple;
  /// The object runs the best of these that the machine supports. None means the default.
  SmallVector<std::string> cpus;
  bool winograd = true;
  /// Also exports the descriptor as `headrace_default_model`.
  bool isDefaultModel = false;
  Stage stopAt = Stage::Object;
  /// Frees weights as soon as they are dead, so no other module may be using the context.
  bool ownsContext = true;
  /// If set, the kernels are for a GPU.
  std::optional<GpuOptions> gpu;
  /// Whether the object turns to the C library's heap when its context has no allocator.
  bool usesHeap = true;
  SmallVector<CompileObserver *, 0> observers;
};

/// A value that an input is given at compile time.
struct Constant {
  std::string name;
  /// Text is a literal of Formats/Literal.h, and takes the input's element type.
  std::variant<std::string, Array> value;
};

struct EntryPoint {
  /// If the module has signatures, or several public graphs or functions, this picks one, and
  /// leaving it empty picks the default signature, or all the graphs. Otherwise it is any name.
  std::string name;
  /// A name may be a key of the signature, which also supplies what is left out.
  dfg::Boundary boundary;
  std::vector<Constant> constants;
};

struct Compiled {
  SmallVector<Signature, 1> entries;
  /// Those that a session holds, in the order of the descriptor.
  SmallVector<TensorInfo> variables;
  /// An object file, or the text of an earlier stage.
  std::unique_ptr<llvm::MemoryBuffer> contents;
  bool isForGpu = false;
};

/// Reads a GraphDef, a SavedModel, or a `.meta`, `.onnx` or `.mlir` file. Variables are read later,
/// by `compile` or prepareEntries. Failures are diagnostics.
OwningOpRef<ModuleOp> loadModel(StringRef path, MLIRContext *context,
                                const ImportOptions &options = {});

/// Compiles the part of `module` within `boundary`. Failures are diagnostics.
FailureOr<Compiled> compile(OwningOpRef<ModuleOp> module, const dfg::Boundary &boundary,
                            const CompileOptions &options);

/// Compiles several parts into one object, where they share variables, weights and equal kernels.
FailureOr<Compiled> compile(OwningOpRef<ModuleOp> module, ArrayRef<EntryPoint> entries,
                            const CompileOptions &options);

} // namespace headrace

#endif
