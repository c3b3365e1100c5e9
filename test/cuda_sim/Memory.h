#ifndef HEADRACE_TEST_CUDA_SIM_MEMORY_H
#define HEADRACE_TEST_CUDA_SIM_MEMORY_H

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace headrace::sim {

/// What a kernel did wrong, or what is wrong with its PTX.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The device's memory. Its addresses are none of the host's, a new block is full of NaNs, and an
/// access must lie inside one block.
class GlobalMemory {
public:
  static bool isDeviceAddress(uint64_t address) { return address >> 56 == kFirst >> 56; }

  /// Zero if the memory is full.
  uint64_t allocate(size_t bytes);
  bool free(uint64_t address);
  /// Null if the bytes are not all in one block.
  char *find(uint64_t address, size_t bytes) {
    uint64_t offset = address - lastAddress;
    return offset < lastSize && bytes <= lastSize - offset ? lastData + offset
                                                           : search(address, bytes);
  }
  size_t getUsedBytes() const { return used; }

private:
  static constexpr uint64_t kFirst = uint64_t{0x5D} << 56, kCapacity = uint64_t{8} << 30;
  char *search(uint64_t address, size_t bytes);

  std::map<uint64_t, std::vector<char>> blocks;
  uint64_t next = kFirst, used = 0, lastAddress = 0, lastSize = 0;
  char *lastData = nullptr;
};

/// A block's shared memory. Reading what has not been written is a fault, and so is any use of a
/// byte by two threads between two barriers, unless both only read it.
class SharedMemory {
public:
  explicit SharedMemory(size_t bytes) : data(bytes), writes(bytes), reads(bytes) {}

  void startBlock();
  void passBarrier() { ++epoch; }
  const char *read(uint64_t address, size_t bytes, unsigned thread);
  char *write(uint64_t address, size_t bytes, unsigned thread);
  /// An asynchronous copy may land at any time from now on, and has not landed until it is awaited.
  void claim(uint64_t address, size_t bytes, unsigned thread);

private:
  static constexpr unsigned kThreadBits = 11, kManyThreads = (1U << kThreadBits) - 1;
  void checkBounds(uint64_t address, size_t bytes) const;

  std::vector<char> data;
  /// For each byte: the epoch of the latest access, above the thread that made it.
  std::vector<uint32_t> writes, reads;
  uint32_t epoch = 0, firstEpoch = 0;
};

} // namespace headrace::sim

#endif
