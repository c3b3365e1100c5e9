#include "Lanes.h"

namespace headrace::sim {

namespace {

/// Runs a warp's lanes together while they agree. When they part, those that are furthest behind go
/// first, which brings them together again.
class WarpRunner {
public:
  WarpRunner(const Launch &launch, unsigned firstThread, GlobalMemory &global, SharedMemory &shared)
      : kernel(*launch.kernel),
        lanes(launch.threads - firstThread >= kLanes ? kAllLanes
                                                     : (1U << (launch.threads - firstThread)) - 1) {
    Register poison{};
    poison.fill(0x7FF5DEAD7FC5BEEF);
    warp.registers.assign(kernel.slotCount, poison);
    std::tie(warp.firstThread, warp.global, warp.shared, warp.parameters) =
        std::tuple(firstThread, &global, &shared, &launch.parameters);
    for (auto [slot, value] : kernel.constants)
      warp[slot].fill(value);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      warp[kThreadX][lane] = firstThread + lane;
      warp[kLane][lane] = lane;
      warp.local[lane].assign(kernel.localBytes, static_cast<char>(0xFF));
    }
  }

  void start(unsigned x, unsigned y) {
    warp[kBlockX].fill(x);
    warp[kBlockY].fill(y);
    for (auto &groups : warp.copies)
      groups.assign(1, {});
    paths = {{0, alive = lanes}};
  }

  /// Returns whether the warp has stopped at a barrier, and not at its end.
  bool resume() {
    while (!paths.empty()) {
      auto next = std::ranges::find(paths, false, &Path::isWaiting);
      if (next == paths.end())
        throw Fault("the lanes of a warp wait at different instructions, one being '" +
                    kernel.code[paths[0].position].text + "'");
      Path path = *next;
      next = paths.erase(next);
      bool isAtBarrier = false;
      try {
        isAtBarrier = follow(path, next == paths.end() ? SIZE_MAX : next->position);
      } catch (const Fault &fault) {
        throw Fault("'" + kernel.code[path.position].text + "': " + fault.what());
      }
      add(path);
      if (isAtBarrier)
        return true;
    }
    return false;
  }

private:
  struct Path {
    size_t position;
    Mask lanes;
    bool isWaiting = false;
  };

  void add(Path path) {
    if (!path.lanes)
      return;
    auto place = std::ranges::lower_bound(paths, path.position, {}, &Path::position);
    if (place == paths.end() || place->position != path.position)
      paths.insert(place, path);
    else
      *place = {path.position, place->lanes | path.lanes};
  }

  Mask getActive(const Instruction &instruction, Mask mask) {
    if (instruction.guard == kSink)
      return mask;
    Mask holds = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      holds |= static_cast<Mask>(warp[instruction.guard][lane] & 1) << lane;
    return mask & (instruction.guardValue ? holds : ~holds);
  }

  /// Runs up to `limit`, or until the lanes jump or must wait. Returns whether they passed a
  /// barrier.
  bool follow(Path &path, size_t limit) {
    using enum Instruction::Kind;
    for (; path.position < limit; ++path.position) {
      const Instruction &instruction = kernel.code[path.position];
      Mask active = getActive(instruction, path.lanes);
      if (!active)
        continue;
      if (instruction.kind == Branch || instruction.kind == Exit) {
        path = {path.position + 1, path.lanes & ~active};
        if (instruction.kind == Branch) {
          add({instruction.target, active});
        } else {
          alive &= ~active;
          for (Path &other : paths)
            other.isWaiting = false;
        }
        return false;
      }
      if (instruction.kind != Plain &&
          active != (instruction.kind == Barrier ? alive : kAllLanes)) {
        path.isWaiting = true;
        return false;
      }
      if (instruction.kind == Barrier) {
        ++path.position;
        return true;
      }
      instruction.action(warp, active);
    }
    return false;
  }

  const Kernel &kernel;
  Warp warp;
  Mask lanes, alive = 0;
  /// In the order of their positions.
  std::vector<Path> paths;
};

} // namespace

void execute(const Launch &launch, GlobalMemory &memory) {
  SharedMemory shared(launch.sharedBytes);
  std::deque<WarpRunner> warps;
  for (unsigned first = 0; first < launch.threads; first += kLanes)
    warps.emplace_back(launch, first, memory, shared);

  // A GPU promises no order, so the blocks go backwards, and the warps each way in turn.
  for (uint64_t block = uint64_t{launch.blocksX} * launch.blocksY; block-- > 0;) {
    unsigned x = block % launch.blocksX, y = block / launch.blocksX;
    shared.startBlock();
    for (WarpRunner &warp : warps)
      warp.start(x, y);
    try {
      for (size_t waiting = warps.size(); waiting > 0; shared.passBarrier()) {
        waiting = 0;
        for (size_t i = 0; i < warps.size(); ++i)
          waiting += warps[block % 2 ? i : warps.size() - 1 - i].resume();
        if (waiting > 0 && waiting < warps.size())
          throw Fault("some warps have ended while others wait at a barrier");
      }
    } catch (const Fault &fault) {
      throw Fault("kernel " + launch.kernel->name + ", block (" + std::to_string(x) + ", " +
                  std::to_string(y) + "): " + fault.what());
    }
  }
}

} // namespace headrace::sim
