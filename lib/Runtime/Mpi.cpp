#include "Mpi.h"

#include "Failure.h"

#include <array>
#include <cstdlib>
#include <dlfcn.h>

namespace headrace::runtime::mpi {

void *findSymbol(void *library, const char *name) {
  if (void *address = dlsym(library, name))
    return address;
  throw Refusal{HEADRACE_CLUSTER_ERROR,
                std::string("the MPI library has no ") + name + "; it must be Open MPI 3 or later"};
}

void check(const char *name, int result) {
  if (result == 0)
    return;
  std::array<char, 1024> text{};
  int length = 0;
  Library::get().errorString.tryCall(result, text.data(), &length);
  throw Refusal{HEADRACE_CLUSTER_ERROR, std::string(name) + " failed: " + text.data()};
}

const Library &Library::get() {
  static const Library opened = [] {
    const char *chosen = std::getenv("HEADRACE_MPI_LIBRARY");
    // Open MPI's own plugins look for its symbols.
    void *library = dlopen(chosen && *chosen ? chosen : "libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
      throw Refusal{HEADRACE_CLUSTER_ERROR, std::string("cannot open Open MPI: ") + dlerror()};
    return Library{library};
  }();
  return opened;
}

Handle Library::findDatatype(std::string_view elementType) const {
  std::string name = elementType == "float32"   ? "float"
                     : elementType == "float64" ? "double"
                                                : std::string(elementType) + "_t";
  return findSymbol(library, ("ompi_mpi_" + name).c_str());
}

Handle Library::findOperation(std::string_view kind) const {
  std::string name = kind == "add" ? "sum" : kind == "mul" ? "prod" : std::string(kind);
  return findSymbol(library, ("ompi_mpi_op_" + name).c_str());
}

} // namespace headrace::runtime::mpi
