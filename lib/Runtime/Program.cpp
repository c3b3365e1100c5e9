#include "Program.h"

#include "Failure.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace headrace::runtime {

static constexpr size_t kGridWords = 2;

std::shared_ptr<Program> Program::load(Gpu &gpu, const headrace_program &source) {
  std::shared_ptr<Program> program(new Program(gpu));
  // A cubin runs on later chips of its generation. Failing that, or if the driver is older than the
  // toolkit that made it, the driver compiles the PTX.
  bool isLoaded = std::ranges::any_of(
      std::span(source.cubins, source.cubin_count), [&](const headrace_cubin *cubin) {
        return cubin->capability / 10 == gpu.capability / 10 &&
               cubin->capability <= gpu.capability &&
               gpu.driver.loadModule.tryCall(&program->module, cubin->image) == 0;
      });
  if (!isLoaded)
    gpu.driver.loadModule(&program->module, source.ptx);
  for (const headrace_kernel *kernel : std::span(source.kernels, source.kernel_count)) {
    cuda::Handle function = nullptr;
    gpu.driver.getFunction(&function, program->module, kernel->name);
    constexpr int64_t kDefaultSharedBytes = 48 << 10;
    if (kernel->shared_bytes > kDefaultSharedBytes)
      gpu.driver.setFunctionAttribute(function, cuda::kMaxDynamicSharedBytes,
                                      static_cast<int>(kernel->shared_bytes));
    program->kernels.push_back({function, static_cast<unsigned>(kernel->threads),
                                static_cast<unsigned>(kernel->shared_bytes),
                                static_cast<size_t>(kernel->words)});
  }
  return program;
}

Program::~Program() {
  for (void *constant : constants)
    gpu.release(constant);
  attempt([&] {
    Gpu::Current current(gpu);
    for (auto &[key, graph] : graphs)
      destroy(graph);
    if (module)
      gpu.driver.unloadModule(module);
  });
}

void *Program::getConstant(size_t number, const void *data, size_t bytes) {
  std::scoped_lock lock(mutex);
  constants.resize(std::max(constants.size(), number + 1));
  if (!constants[number]) {
    auto release = [&](void *block) { gpu.release(block); };
    std::unique_ptr<void, decltype(release)> block(gpu.allocate(bytes), release);
    gpu.startCopy(block.get(), data, bytes);
    constants[number] = block.release();
  }
  return constants[number];
}

void Program::record(Sequence &sequence, size_t kernel, int64_t blocks, int64_t splits,
                     const void *parameters) const {
  if (blocks > INT32_MAX)
    throw Refusal{HEADRACE_DEVICE_ERROR, "a kernel needs " + std::to_string(blocks) +
                                             " blocks, which is more than a GPU can launch"};
  std::vector<uint64_t> &words = sequence.words;
  size_t count = kernels[kernel].words;
  words.insert(words.end(), {static_cast<uint64_t>(blocks), static_cast<uint64_t>(splits)});
  words.resize(words.size() + count);
  std::memcpy(&*(words.end() - static_cast<ptrdiff_t>(count)), parameters,
              count * sizeof(uint64_t));
  sequence.kernels.push_back(kernel);
}

/// Gives each launch's position, where its words lie, and a function that describes it to the
/// driver.
template <typename Visit>
void Program::forEachLaunch(Sequence &sequence, const Visit &visit) {
  for (size_t position = 0, first = 0; position < sequence.kernels.size(); ++position) {
    const Kernel &kernel = kernels[sequence.kernels[position]];
    std::span<uint64_t> words = std::span(sequence.words).subspan(first, kGridWords + kernel.words);
    visit(position, first, words.size(), [&] {
      parameterAddresses.clear();
      for (uint64_t &word : words.subspan(kGridWords))
        parameterAddresses.push_back(&word);
      parameterAddresses.push_back(static_cast<void *>(&gpu.scratch));
      return cuda::KernelNode{kernel.function,
                              static_cast<unsigned>(words[0]),
                              static_cast<unsigned>(words[1]),
                              1,
                              kernel.threads,
                              1,
                              1,
                              kernel.sharedBytes,
                              parameterAddresses.data()};
    });
    first += words.size();
  }
}

void Program::destroy(Graph &graph) const {
  if (graph.executable)
    gpu.driver.destroyExecutable(std::exchange(graph.executable, nullptr));
  if (graph.graph)
    gpu.driver.destroyGraph(std::exchange(graph.graph, nullptr));
  graph.nodes.clear();
}

void Program::replay(Sequence &sequence, Graph &graph) {
  const cuda::Driver &driver = gpu.driver;
  if (!graph.executable) {
    destroy(graph);
    driver.createGraph(&graph.graph, 0);
    forEachLaunch(sequence, [&](size_t position, size_t, size_t, const auto &describe) {
      cuda::KernelNode node = describe();
      cuda::Handle added = nullptr;
      driver.addKernelNode(&added, graph.graph, position > 0 ? &graph.nodes.back() : nullptr,
                           position > 0 ? 1 : 0, &node);
      graph.nodes.push_back(added);
    });
    graph.words = sequence.words;
    driver.instantiateGraph(&graph.executable, graph.graph, 0);
  } else if (graph.words != sequence.words) {
    forEachLaunch(sequence, [&](size_t position, size_t first, size_t count, const auto &describe) {
      if (std::equal(&sequence.words[first], &sequence.words[first] + count, &graph.words[first]))
        return;
      cuda::KernelNode node = describe();
      driver.updateKernelNode(graph.executable, graph.nodes[position], &node);
      std::copy_n(&sequence.words[first], count, &graph.words[first]);
    });
  }
  driver.launchGraph(graph.executable, gpu.stream);
}

void Program::start(Sequence &sequence) {
  constexpr size_t kMinGraphKernels = 3, kMaxGraphs = 64;
  std::scoped_lock lock(mutex);
  if (sequence.kernels.size() >= kMinGraphKernels) {
    auto [entry, isNew] = graphs.try_emplace(sequence.kernels);
    entry->second.lastUse = ++uses;
    if (!isNew)
      return replay(sequence, entry->second);
    if (graphs.size() > kMaxGraphs) {
      auto oldest = std::ranges::min_element(
          graphs, {}, [](const auto &other) { return other.second.lastUse; });
      destroy(graphs.extract(oldest).mapped());
    }
  }
  forEachLaunch(sequence, [&](size_t, size_t, size_t, const auto &describe) {
    cuda::KernelNode node = describe();
    gpu.driver.launch(node.function, node.gridX, node.gridY, 1, node.blockX, 1, 1, node.sharedBytes,
                      gpu.stream, node.parameters, nullptr);
  });
}

} // namespace headrace::runtime
