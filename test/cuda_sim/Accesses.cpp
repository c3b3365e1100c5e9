// Loads, stores, atomics and asynchronous copies.
#include "Lanes.h"

#include <sstream>

namespace headrace::sim {

namespace {

enum class Space : uint8_t { Generic, Global, Shared, Local, Parameter };

/// An operand in brackets.
struct Place {
  Place(const Statement &s, size_t operand, Space space, size_t bytes)
      : base(s[operand]), offset(s.offsets[operand]), space(space), bytes(bytes) {}

  uint64_t getAddress(Warp &warp, unsigned lane) const {
    uint64_t address = warp[base][lane] + offset;
    if (address % bytes != 0)
      fail("is not aligned to", address);
    // A shared address may be in a 32-bit register.
    return space == Space::Shared ? static_cast<uint32_t>(address) : address;
  }

  char *resolve(Warp &warp, unsigned lane, bool writes) const {
    uint64_t address = getAddress(warp, lane), window = address >> 56 << 56;
    Space actual = space;
    if (space == Space::Generic) {
      actual = window == kSharedWindow  ? Space::Shared
               : window == kLocalWindow ? Space::Local
                                        : Space::Global;
      address -= actual == Space::Global ? 0 : window;
    }
    unsigned thread = warp.firstThread + lane;
    if (actual == Space::Shared)
      return writes ? warp.shared->write(address, bytes, thread)
                    : const_cast<char *>(warp.shared->read(address, bytes, thread));
    const std::vector<char> &small = actual == Space::Local ? warp.local[lane] : *warp.parameters;
    char *data = actual == Space::Global ? warp.global->find(address, bytes)
                 : address < small.size() && address + bytes <= small.size()
                     ? const_cast<char *>(&small[address])
                     : nullptr;
    if (!data)
      fail("is in no block that has", address);
    return data;
  }

  [[noreturn]] void fail(const char *problem, uint64_t address) const {
    std::ostringstream text;
    text << "address 0x" << std::hex << address << ' ' << problem << ' ' << std::dec << bytes
         << " bytes";
    throw Fault(text.str());
  }

  Slot base;
  int64_t offset;
  Space space;
  size_t bytes;
};

} // namespace

static Space getSpace(const Statement &s) {
  return s.has("global")   ? Space::Global
         : s.has("shared") ? Space::Shared
         : s.has("local")  ? Space::Local
         : s.has("param")  ? Space::Parameter
                           : Space::Generic;
}

template <typename T>
static Action decodeTransfer(const Statement &s) {
  bool writes = s.getName() == "st";
  std::vector<Slot> values = s.operands.at(writes ? 1 : 0);
  return [=, place = Place(s, writes ? 0 : 1, getSpace(s), sizeof(T) * values.size())](Warp &warp,
                                                                                       Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      char *data = place.resolve(warp, lane, writes);
      for (Slot slot : values) {
        auto element = static_cast<T>(warp[slot][lane]);
        writes ? std::memcpy(data, &element, sizeof element)
               : std::memcpy(&element, data, sizeof element);
        if (!writes)
          warp[slot][lane] = toBits(element);
        data += sizeof element;
      }
    });
  };
}

static Action decodeAtomic(const Statement &s) {
  Type type(s.words.back());
  auto isLess = [=](uint64_t a, uint64_t b) {
    return type.kind == "s" ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  };
  std::function<uint64_t(uint64_t, uint64_t, uint64_t)> update;
  if (s.has("add") && type.name == "f32")
    update = [](uint64_t old, uint64_t x, uint64_t) {
      return toBits(fromBits<float>(old) + fromBits<float>(x));
    };
  else if (s.has("add") && type.name == "f64")
    update = [](uint64_t old, uint64_t x, uint64_t) {
      return toBits(fromBits<double>(old) + fromBits<double>(x));
    };
  else if (s.has("add") && type.isInteger())
    update = [](uint64_t old, uint64_t x, uint64_t) { return old + x; };
  else if (s.has("min") || s.has("max"))
    update = [=, isMax = s.has("max")](uint64_t old, uint64_t x, uint64_t) {
      return isLess(old, x) == isMax ? x : old;
    };
  else if (s.has("inc"))
    update = [](uint64_t old, uint64_t limit, uint64_t) { return old >= limit ? 0 : old + 1; };
  else if (s.has("cas"))
    update = [](uint64_t old, uint64_t expected, uint64_t x) { return old == expected ? x : old; };
  if (!update || s.has("shared"))
    return {};
  return [=, place = Place(s, 1, getSpace(s), type.getBytes()), dest = s[0], first = s[2],
          last = s[s.operands.size() - 1]](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      char *data = place.resolve(warp, lane, true);
      uint64_t old = 0;
      std::memcpy(&old, data, place.bytes);
      uint64_t next = update(type.extend(old), type.extend(warp[first][lane]), warp[last][lane]);
      std::memcpy(data, &next, place.bytes);
      warp[dest][lane] = type.extend(old);
    });
  };
}

/// A copy lands as late as the ISA allows: when its thread waits for its group.
static Action decodeAsyncCopy(const Statement &s, const Kernel &kernel) {
  auto getConstant = [&](size_t operand) {
    return std::ranges::find(kernel.constants, s[operand], &std::pair<Slot, uint64_t>::first)
        ->second;
  };
  if (s.has("commit_group"))
    return [](Warp &warp, Mask mask) {
      forEachLane(mask, [&](unsigned lane) { warp.copies[lane].emplace_back(); });
    };
  if (s.has("wait_group"))
    return [allowed = getConstant(0)](Warp &warp, Mask mask) {
      forEachLane(mask, [&](unsigned lane) {
        for (auto &groups = warp.copies[lane]; groups.size() > allowed + 1; groups.pop_front())
          for (const Warp::AsyncCopy &copy : groups.front())
            std::memcpy(warp.shared->write(copy.dest, copy.bytes, warp.firstThread + lane),
                        copy.data.data(), copy.bytes);
      });
    };
  if (!s.has("shared") || !s.has("global"))
    return {};
  size_t bytes = getConstant(2);
  return [dest = Place(s, 0, Space::Shared, bytes), source = Place(s, 1, Space::Global, bytes),
          size = s[s.operands.size() - 1]](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      Warp::AsyncCopy copy{dest.getAddress(warp, lane), dest.bytes, {}};
      auto taken = static_cast<uint32_t>(warp[size][lane]);
      if (taken > dest.bytes)
        throw Fault("the source of a copy is larger than its destination");
      if (taken > 0)
        std::memcpy(copy.data.data(), source.resolve(warp, lane, false), taken);
      warp.shared->claim(copy.dest, copy.bytes, warp.firstThread + lane);
      warp.copies[lane].back().push_back(copy);
    });
  };
}

Action decodeAccess(const Statement &s, const Kernel &kernel) {
  std::string_view name = s.getName();
  // Threads take turns here, so every write is visible at once.
  if (name == "membar" || name == "fence")
    return [](Warp &, Mask) {};
  if (name == "atom")
    return decodeAtomic(s);
  if (name == "cp" && s.has("async"))
    return decodeAsyncCopy(s, kernel);
  if (name != "ld" && name != "st")
    return {};
  Type type(s.words.back());
  bool isSigned = type.kind == "s";
  switch (type.getBytes()) {
  case 1:
    return isSigned ? decodeTransfer<int8_t>(s) : decodeTransfer<uint8_t>(s);
  case 2:
    return isSigned ? decodeTransfer<int16_t>(s) : decodeTransfer<uint16_t>(s);
  case 4:
    return isSigned ? decodeTransfer<int32_t>(s) : decodeTransfer<uint32_t>(s);
  case 8:
    return decodeTransfer<uint64_t>(s);
  default:
    return {};
  }
}

} // namespace headrace::sim
