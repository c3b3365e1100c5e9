#include "RingReduction.h"

namespace headrace::runtime {

std::span<char> RingReduction::getPart(int back) const {
  auto size = static_cast<size_t>(setting.size);
  size_t owner = (setting.rank + 2 * size - back) % size,
         count = data.size() / setting.elementBytes;
  size_t begin = count * owner / size, end = count * (owner + 1) / size;
  return data.subspan(begin * setting.elementBytes, (end - begin) * setting.elementBytes);
}

bool RingReduction::takeStep(std::vector<mpi::Handle> &requests) {
  const mpi::Library &mpi = mpi::Library::get();
  int size = setting.size;
  // What a step sends is what the step before it has received.
  std::span<char> outgoing = getPart(step), incoming = getPart(step + 1);
  if (step > 0 && step < size)
    mpi::forEachPiece(0, outgoing.size(), [&](size_t at, int bytes) {
      mpi.reduceLocal(scratch + at, &outgoing[at], bytes / static_cast<int>(setting.elementBytes),
                      setting.datatype, setting.operation);
    });
  if (step == 2 * (size - 1))
    return false;
  char *into = step < size - 1 ? scratch : incoming.data();
  mpi::forEachPiece(0, incoming.size(), [&](size_t at, int bytes) {
    mpi.startReceive(into + at, bytes, mpi.byte, (setting.rank + size - 1) % size, setting.tag,
                     setting.communicator, &requests.emplace_back());
  });
  mpi::forEachPiece(0, outgoing.size(), [&](size_t at, int bytes) {
    mpi.send(&outgoing[at], bytes, mpi.byte, (setting.rank + 1) % size, setting.tag,
             setting.communicator, &requests.emplace_back());
  });
  ++step;
  return true;
}

} // namespace headrace::runtime
