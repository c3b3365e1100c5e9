#ifndef HEADRACE_TEST_CUDA_SIM_MACHINE_H
#define HEADRACE_TEST_CUDA_SIM_MACHINE_H

#include "Memory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <functional>
#include <string_view>

namespace headrace::sim {

inline constexpr unsigned kLanes = 32;
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

/// A register of any type, in every lane. Constants have registers too.
struct alignas(64) Register : std::array<uint64_t, kLanes> {};
using Slot = uint32_t;
/// The registers that every kernel has.
enum SpecialSlot : uint8_t { kThreadX, kLane, kBlockX, kBlockY, kCarry, kSink, kFirstFreeSlot };

/// Where `cvta` puts the smaller state spaces among generic addresses.
inline constexpr uint64_t kSharedWindow = uint64_t{0x5A} << 56, kLocalWindow = uint64_t{0x5B} << 56;

struct Warp {
  struct AsyncCopy {
    uint64_t dest;
    size_t bytes;
    std::array<char, 16> data;
  };

  Register &operator[](Slot slot) { return registers[slot]; }

  std::vector<Register> registers;
  unsigned firstThread = 0;
  GlobalMemory *global = nullptr;
  SharedMemory *shared = nullptr;
  const std::vector<char> *parameters = nullptr;
  std::array<std::vector<char>, kLanes> local;
  /// For each lane, its committed groups of copies, the oldest first, and then the open one.
  std::array<std::deque<std::vector<AsyncCopy>>, kLanes> copies;
};

using Action = std::function<void(Warp &, Mask)>;

/// An instruction as it is written.
struct Statement {
  /// Like {"ld", "global", "v4", "b32"}.
  std::vector<std::string_view> words;
  /// An operand in braces has several slots. One in brackets has its base's.
  std::vector<std::vector<Slot>> operands;
  /// The displacement of each operand in brackets.
  std::vector<int64_t> offsets;

  std::string_view getName() const { return words.front(); }
  bool has(std::string_view word) const {
    return std::find(words.begin() + 1, words.end(), word) != words.end();
  }
  Slot operator[](size_t operand) const { return operands.at(operand).at(0); }
};

struct Kernel;

// Each gives an empty action for an instruction that is not of its family.
Action decodeInteger(const Statement &statement);
Action decodeFloat(const Statement &statement);
Action decodeMove(const Statement &statement);
Action decodeAccess(const Statement &statement, const Kernel &kernel);
/// Those that a whole warp runs together.
Action decodeCollective(const Statement &statement);

struct Instruction {
  enum class Kind : uint8_t { Plain, Collective, Barrier, Branch, Exit };
  Kind kind = Kind::Plain;
  Action action;
  /// The predicate, if there is one, and the value that it must have.
  Slot guard = kSink;
  bool guardValue = true;
  size_t target = 0;
  std::string text;
};

struct Kernel {
  struct Parameter {
    size_t offset, bytes;
  };

  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Instruction> code;
  std::vector<std::pair<Slot, uint64_t>> constants;
  size_t slotCount = kFirstFreeSlot, localBytes = 0, maxThreads = 1024;
  /// Until the host raises it.
  size_t maxSharedBytes = 48 << 10;
};

struct Module {
  std::deque<Kernel> kernels;
  /// The blocks of its global variables.
  std::vector<uint64_t> blocks;
};

/// Throws a Fault for what it does not know.
Module parseModule(std::string_view ptx, GlobalMemory &memory);

struct Launch {
  const Kernel *kernel;
  unsigned blocksX, blocksY, threads, sharedBytes;
  std::vector<char> parameters;
};

/// Throws a Fault that names the kernel, the block and the instruction.
void execute(const Launch &launch, GlobalMemory &memory);

} // namespace headrace::sim

#endif
