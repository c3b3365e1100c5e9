#ifndef HEADRACE_LIB_RUNTIME_RINGREDUCTION_H
#define HEADRACE_LIB_RUNTIME_RINGREDUCTION_H

#include "Mpi.h"

#include <span>
#include <vector>

namespace headrace::runtime {

/// A large all-reduce, in place. The tensor has a part for each rank. Each part goes around the
/// ring once to be reduced and once to be shared, so a rank sends under twice its size, however
/// many there are. MPI_Iallreduce is slower for such tensors, and its choice of algorithm is not
/// ours.
class RingReduction {
public:
  struct Setting {
    mpi::Handle communicator, datatype, operation;
    int rank, size, tag;
    size_t elementBytes;
  };

  /// `scratch` must hold getScratchBytes.
  RingReduction(const Setting &setting, std::span<char> data, char *scratch)
      : setting(setting), data(data), scratch(scratch) {}

  static size_t getScratchBytes(size_t bytes, const Setting &setting) {
    return bytes / setting.size + setting.elementBytes;
  }
  /// Call it whenever all of `requests` are complete. It adds the next, or returns false at the
  /// end.
  bool takeStep(std::vector<mpi::Handle> &requests);

private:
  /// The part of the rank that is `back` places before this one.
  std::span<char> getPart(int back) const;

  Setting setting;
  std::span<char> data;
  char *scratch;
  int step = 0;
};

} // namespace headrace::runtime

#endif
