#ifndef HEADRACE_LIB_RUNTIME_PROGRAM_H
#define HEADRACE_LIB_RUNTIME_PROGRAM_H

#include "Gpu.h"

#include <span>
#include <vector>

namespace headrace::runtime {

/// Launches that follow one another with no word from the host between them.
struct Sequence {
  std::vector<uint32_t> kernels;
  /// For each kernel: its blocks, its splits, and its parameters.
  std::vector<uint64_t> words;
};

/// A model's kernels and constants on one GPU. Its functions need the GPU to be current.
class Program {
public:
  static std::shared_ptr<Program> load(Gpu &gpu, const headrace_program &source);
  ~Program();
  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;

  void *getConstant(size_t number, const void *data, size_t bytes);
  void record(Sequence &sequence, size_t kernel, int64_t blocks, int64_t splits,
              const void *parameters) const;
  /// Starts the kernels. From its second time on, a sequence of kernels is one CUDA graph, whose
  /// nodes are updated where their addresses or sizes have changed.
  void start(Sequence &sequence);

private:
  struct Kernel {
    cuda::Handle function;
    unsigned threads, sharedBytes;
    size_t words;
  };
  struct Graph {
    cuda::Handle graph = nullptr, executable = nullptr;
    std::vector<cuda::Handle> nodes;
    std::vector<uint64_t> words;
    uint64_t lastUse = 0;
  };

  explicit Program(Gpu &gpu) : gpu(gpu) {}
  template <typename Visit>
  void forEachLaunch(Sequence &sequence, const Visit &visit);
  void replay(Sequence &sequence, Graph &graph);
  void destroy(Graph &graph) const;

  Gpu &gpu;
  cuda::Handle module = nullptr;
  std::vector<Kernel> kernels;

  std::mutex mutex;
  std::vector<void *> constants, parameterAddresses;
  std::map<std::vector<uint32_t>, Graph> graphs;
  uint64_t uses = 0;
};

} // namespace headrace::runtime

#endif
