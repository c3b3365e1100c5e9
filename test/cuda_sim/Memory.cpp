#include "Memory.h"

#include <algorithm>

namespace headrace::sim {

uint64_t GlobalMemory::allocate(size_t bytes) {
  // No address is used twice, and the gap keeps an overrun out of the next block.
  constexpr uint64_t kGap = 1 << 20, kAlignment = 256;
  if (bytes > kCapacity - used)
    return 0;
  uint64_t address = next + kGap;
  blocks.try_emplace(address, bytes, static_cast<char>(0xFF));
  next = (address + bytes + kAlignment) / kAlignment * kAlignment;
  used += bytes;
  return address;
}

bool GlobalMemory::free(uint64_t address) {
  auto block = blocks.extract(address);
  lastSize = 0;
  used -= block ? block.mapped().size() : 0;
  return !block.empty();
}

char *GlobalMemory::search(uint64_t address, size_t bytes) {
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin())
    return nullptr;
  auto &[start, contents] = *std::prev(after);
  if (address - start + bytes > contents.size())
    return nullptr;
  lastAddress = start, lastSize = contents.size(), lastData = contents.data();
  return lastData + (address - start);
}

void SharedMemory::startBlock() {
  if (epoch >= 1U << (30 - kThreadBits)) {
    std::ranges::fill(writes, 0);
    std::ranges::fill(reads, 0);
    epoch = 0;
  }
  firstEpoch = ++epoch;
}

void SharedMemory::checkBounds(uint64_t address, size_t bytes) const {
  if (address > data.size() || bytes > data.size() - address)
    throw Fault("shared address " + std::to_string(address) + " is outside the block's " +
                std::to_string(data.size()) + " bytes");
}

/// The sizes are constants here, so that the checks become a few vector instructions.
template <typename Body>
static void forEachByte(uint64_t address, size_t bytes, const Body &body) {
  constexpr size_t kWidest = 16;
  if (bytes == kWidest)
    for (size_t i = 0; i < kWidest; ++i)
      body(address + i);
  else
    for (size_t i = 0; i < bytes; ++i)
      body(address + i);
}

const char *SharedMemory::read(uint64_t address, size_t bytes, unsigned thread) {
  checkBounds(address, bytes);
  uint32_t now = epoch << kThreadBits, own = now | thread, start = firstEpoch << kThreadBits,
           isUnwritten = 0, races = 0;
  const uint32_t *__restrict written = writes.data();
  uint32_t *__restrict seen = reads.data();
  forEachByte(address, bytes, [&](size_t i) {
    isUnwritten |= written[i] < start;
    races |= (written[i] >= now) & (written[i] != own);
    seen[i] = seen[i] >= now && seen[i] != own ? now | kManyThreads : own;
  });
  if (isUnwritten || races)
    throw Fault("reads shared address " + std::to_string(address) +
                (races ? ", which another thread has written since the last barrier"
                       : ", which holds nothing yet"));
  return &data[address];
}

char *SharedMemory::write(uint64_t address, size_t bytes, unsigned thread) {
  checkBounds(address, bytes);
  uint32_t now = epoch << kThreadBits, own = now | thread, races = 0;
  uint32_t *__restrict written = writes.data();
  const uint32_t *__restrict seen = reads.data();
  forEachByte(address, bytes, [&](size_t i) {
    races |= ((written[i] >= now) & (written[i] != own)) | ((seen[i] >= now) & (seen[i] != own));
    written[i] = own;
  });
  if (races)
    throw Fault("writes shared address " + std::to_string(address) +
                ", which another thread has used since the last barrier");
  return &data[address];
}

void SharedMemory::claim(uint64_t address, size_t bytes, unsigned thread) {
  write(address, bytes, thread);
  std::fill_n(&writes[address], bytes, 0);
}

} // namespace headrace::sim
