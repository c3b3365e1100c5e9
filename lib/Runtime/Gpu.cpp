#include "Gpu.h"

#include "Failure.h"
#include "Program.h"
#include "headrace-c/runtime.h"

#include <array>
#include <bit>

namespace headrace::runtime {

Gpu::Gpu(int ordinal) : headrace_device(kDeviceFunctions), ordinal(ordinal) {}

std::shared_ptr<Gpu> Gpu::open(int ordinal) {
  std::shared_ptr<Gpu> gpu(new Gpu(ordinal));
  gpu->start();
  return gpu;
}

Gpu &Gpu::of(const headrace_context *context) {
  if (!context || context->size < offsetof(headrace_context, run_graph) || !context->device)
    throw Refusal{HEADRACE_NO_DEVICE,
                  "the context has no GPU; make it with headrace_context_create_cuda"};
  return const_cast<Gpu &>(static_cast<const Gpu &>(*context->device));
}

void Gpu::start() {
  int count = 0, major = 0, minor = 0;
  driver.countDevices(&count);
  if (ordinal < 0 || ordinal >= count)
    throw Refusal{HEADRACE_NO_DEVICE, "no GPU " + std::to_string(ordinal) +
                                          ": the CUDA driver sees " + std::to_string(count)};
  driver.getDevice(&device, ordinal);
  std::array<char, 256> text{};
  driver.getDeviceName(text.data(), text.size() - 1, device);
  name = text.data();
  driver.getDeviceAttribute(&major, cuda::kCapabilityMajor, device);
  driver.getDeviceAttribute(&minor, cuda::kCapabilityMinor, device);
  capability = major * 10 + minor;
  if (major < 8)
    throw Refusal{HEADRACE_NO_DEVICE, "the GPU '" + name + "' is sm_" + std::to_string(capability) +
                                          ", and Headrace needs sm_80 or later"};

  driver.retainContext(&context, device);
  Current current(*this);
  // With no flags, the stream waits for what other libraries have put on the default stream.
  driver.createStream(&stream, 0);
  scratch = allocate(HEADRACE_SCRATCH_BYTES);
  driver.fill(toAddress(scratch), 0, HEADRACE_SCRATCH_COUNTER_BYTES, stream);
}

Gpu::~Gpu() {
  if (!context)
    return;
  programs.clear();
  // After a fault the driver refuses these calls, and releasing the context frees everything.
  attempt([&] {
    Current current(*this);
    for (auto [block, capacity] : capacities)
      driver.free(toAddress(block));
    if (stream)
      driver.destroyStream(stream);
  });
  attempt([&] { driver.releaseContext(device); });
}

Gpu::Current::~Current() {
  cuda::Handle popped = nullptr;
  attempt([&] { driver.popContext(&popped); });
}

void Gpu::freeBlock(std::multimap<size_t, void *>::iterator block) {
  void *address = unused.extract(block).mapped();
  capacities.erase(address);
  driver.free(toAddress(address));
}

void *Gpu::allocate(size_t bytes) {
  constexpr size_t kSlack = 4096;
  bytes = std::max<size_t>(bytes, 1);
  std::scoped_lock lock(memoryMutex);
  auto fit = unused.lower_bound(bytes);
  if (fit != unused.end() && fit->first / 2 <= bytes + kSlack)
    return unused.extract(fit).mapped();

  Current current(*this);
  // The new block replaces one that is a little too small, so growing sizes do not pile up.
  if (fit != unused.begin() && std::prev(fit)->first >= bytes / 2)
    freeBlock(std::prev(fit));
  cuda::Address address = 0;
  int result = driver.allocate.tryCall(&address, bytes);
  if (result == cuda::kOutOfMemory) {
    while (!unused.empty())
      freeBlock(unused.begin());
    result = driver.allocate.tryCall(&address, bytes);
  }
  cuda::check(("cuMemAlloc of " + std::to_string(bytes) + " bytes").c_str(), result);
  return capacities.emplace(std::bit_cast<void *>(address), bytes).first->first;
}

void Gpu::release(void *block) noexcept {
  std::scoped_lock lock(memoryMutex);
  if (auto found = capacities.find(block); found != capacities.end())
    attempt([&] { unused.emplace(found->second, block); });
}

size_t Gpu::getCapacity(void *block) {
  std::scoped_lock lock(memoryMutex);
  return capacities.at(block);
}

bool Gpu::holds(const void *address) const {
  unsigned kind = 0;
  int owner = 0;
  std::array attributes{cuda::kPointerMemoryType, cuda::kPointerOrdinal};
  std::array<void *, 2> answers{&kind, &owner};
  driver.getPointerAttributes(2, attributes.data(), answers.data(), toAddress(address));
  if (kind == cuda::kDeviceMemory && owner != ordinal)
    throw Refusal{HEADRACE_DEVICE_ERROR, "a buffer is on GPU " + std::to_string(owner) +
                                             ", but the context uses GPU " +
                                             std::to_string(ordinal)};
  return kind == cuda::kDeviceMemory;
}

void Gpu::startCopy(void *to, const void *from, size_t bytes) const {
  if (bytes > 0)
    driver.copy(toAddress(to), toAddress(from), bytes, stream);
}

void Gpu::copy(void *to, const void *from, size_t bytes) const {
  Current current(*this);
  startCopy(to, from, bytes);
  wait();
}

std::shared_ptr<Program> Gpu::load(const headrace_program &program) {
  std::scoped_lock lock(programMutex);
  auto found = programs.find(program.key);
  return found != programs.end()
             ? found->second
             : programs.emplace(program.key, Program::load(*this, program)).first->second;
}

void Gpu::unload(const headrace_program &program) {
  std::scoped_lock lock(programMutex);
  programs.erase(program.key);
}

} // namespace headrace::runtime

using headrace::runtime::attempt;
using headrace::runtime::Gpu;
using headrace::runtime::require;

int headrace_cuda_device_count(void) {
  int count = 0;
  attempt([&] { headrace::runtime::cuda::Driver::get().countDevices(&count); });
  return count;
}

const char *headrace_device_name(const headrace_context *context) {
  const char *name = nullptr;
  attempt([&] { name = Gpu::of(context).name.c_str(); });
  return name;
}

int headrace_device_capability(const headrace_context *context) {
  int capability = 0;
  attempt([&] { capability = Gpu::of(context).capability; });
  return capability;
}

headrace_status headrace_device_allocate(const headrace_context *context, size_t bytes,
                                         void **out_block) {
  return attempt([&] {
    require(out_block != nullptr, "out_block is null");
    *out_block = nullptr;
    *out_block = Gpu::of(context).allocate(bytes);
  });
}

void headrace_device_release(const headrace_context *context, void *block) {
  attempt([&] { Gpu::of(context).release(block); });
}

headrace_status headrace_device_copy(const headrace_context *context, void *to, const void *from,
                                     size_t bytes) {
  return attempt([&] { Gpu::of(context).copy(to, from, bytes); });
}

void headrace_device_unload(const headrace_context *context, const headrace_model *model) {
  if (const headrace_program *program = headrace::runtime::getProgram(model))
    attempt([&] { Gpu::of(context).unload(*program); });
}
