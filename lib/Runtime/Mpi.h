#ifndef HEADRACE_LIB_RUNTIME_MPI_H
#define HEADRACE_LIB_RUNTIME_MPI_H

#include "LoadedFunction.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace headrace::runtime::mpi {

// The part of Open MPI's binary interface that the runtime uses, declared here so that it builds
// and runs without MPI. Versions 3 to 5 share it.

/// A communicator, datatype, operation, request or error handler.
using Handle = void *;

inline constexpr int kAnySource = -1, kThreadSerialized = 2, kThreadMultiple = 3;

struct Status {
  int source, tag, error, isCancelled;
  size_t count;
};

/// MPI counts in `int`s, so a range of bytes goes in pieces, each with its start and its size.
template <typename Body>
void forEachPiece(size_t begin, size_t end, const Body &body) {
  constexpr size_t kMaxBytes = size_t{1} << 30;
  for (size_t at = begin; at < end; at += kMaxBytes)
    body(at, static_cast<int>(std::min(kMaxBytes, end - at)));
}

void *findSymbol(void *library, const char *name);
/// Throws a Refusal that names the function and MPI's error, unless `result` is success.
void check(const char *name, int result);

template <typename... Parameters>
using Function = LoadedFunction<findSymbol, check, Parameters...>;

struct Library {
  /// Opens HEADRACE_MPI_LIBRARY, or else the system's Open MPI, once. Throws a Refusal.
  static const Library &get();

  /// For a name of NumPy's.
  Handle findDatatype(std::string_view elementType) const;
  /// For "add", "mul", "min" or "max".
  Handle findOperation(std::string_view kind) const;

  void *library;
  Handle world = findSymbol(library, "ompi_mpi_comm_world");
  Handle byte = findSymbol(library, "ompi_mpi_byte");
  Handle errorsReturn = findSymbol(library, "ompi_mpi_errors_return");
  Function<int *> initialized{library, "MPI_Initialized"}, finalized{library, "MPI_Finalized"},
      queryThread{library, "MPI_Query_thread"};
  Function<int *, char ***, int, int *> initThread{library, "MPI_Init_thread"};
  Function<> finalize{library, "MPI_Finalize"};
  Function<int, char *, int *> errorString{library, "MPI_Error_string"};
  Function<Handle, int *> rank{library, "MPI_Comm_rank"}, size{library, "MPI_Comm_size"};
  Function<Handle, Handle *> duplicate{library, "MPI_Comm_dup"};
  Function<Handle, Handle> setErrorHandler{library, "MPI_Comm_set_errhandler"};
  Function<Handle *, int *, Status *> test{library, "MPI_Test"};
  Function<const void *, int, Handle, int, int, Handle, Handle *> send{library, "MPI_Isend"};
  Function<void *, int, Handle, int, int, Handle, Status *> receive{library, "MPI_Recv"};
  Function<void *, int, Handle, int, int, Handle, Handle *> startReceive{library, "MPI_Irecv"};
  Function<const void *, void *, int, Handle, Handle> reduceLocal{library, "MPI_Reduce_local"};
  Function<int, int, Handle, int *, Status *> probe{library, "MPI_Iprobe"};
  Function<const Status *, Handle, int *> getCount{library, "MPI_Get_count"};
  Function<const void *, void *, int, Handle, Handle, Handle, Handle *> allReduce{library,
                                                                                  "MPI_Iallreduce"};
  Function<void *, int, Handle, int, Handle, Handle *> broadcast{library, "MPI_Ibcast"};
  Function<const void *, int, Handle, void *, int, Handle, Handle, Handle *> allGather{
      library, "MPI_Iallgather"};
};

} // namespace headrace::runtime::mpi

#endif
