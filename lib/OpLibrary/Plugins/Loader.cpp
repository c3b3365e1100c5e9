#include "KernelOp.h"
#include "Summary.h"
#include "headrace/Plugin.h"
#include "headrace/Support/Files.h"
#include "headrace/Support/SharedLibrary.h"
#include "llvm/Support/BLAKE3.h"

#include <dlfcn.h>
#include <mutex>

namespace headrace::plugins {

using ops::NodeError;

namespace {

struct Library {
  const KernelOp *findKernelOp(StringRef name) const {
    auto found = llvm::find_if(kernelOps, [&](const auto &op) { return op.schema.name == name; });
    return found == kernelOps.end() ? nullptr : &*found;
  }

  std::string path, hash;
  /// From dlopen.
  std::shared_ptr<void> handle;
  std::vector<KernelOp> kernelOps;
  /// Both kinds of op, before they join the built-in ones. It holds code of the library's.
  ops::Registry entries;
  std::vector<OpSummary> summaries;
};

struct Libraries {
  /// Never destroyed, since a kernel may be running while the process exits.
  static Libraries &get() {
    static auto *libraries = new Libraries;
    return *libraries;
  }

  std::mutex mutex;
  std::vector<std::unique_ptr<Library>> loaded;
};

} // namespace

/// Throws std::exception.
static void readOps(Library &library) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<dfg::DfgDialect>();
  void *handle = library.handle.get();
  const auto *tables = static_cast<headrace_plugin_info *>(dlsym(handle, "headrace_plugin"));
  const auto *expansions =
      static_cast<ExpansionPlugin *>(dlsym(handle, "headrace_expansion_plugin"));
  if (!tables && !expansions)
    throw NodeError("it is not a plugin for Headrace, since it has neither HEADRACE_PLUGIN nor "
                    "HEADRACE_EXPANSION_PLUGIN");
  if (tables)
    library.kernelOps = readKernelOps(*tables, handle, &context);
  for (const KernelOp &op : library.kernelOps)
    library.entries.add(op.schema.spell(&context), [&op](ops::Node &n) {
      return ops::Outputs(
          llvm::to_vector_of<ops::Edge, 1>(op.call(n.builder, n.getInputs(), n.getAttributes())));
    });
  if (expansions && StringRef(expansions->version) != HEADRACE_EXPANSION_VERSION)
    throw NodeError("it was built for " + Twine(expansions->version) +
                    ", and this is " HEADRACE_EXPANSION_VERSION "; build it again");
  if (expansions)
    expansions->addOps(library.entries);
  for (StringRef name : library.entries.getNames()) {
    const KernelOp *op = library.findKernelOp(name);
    within("op '" + name + "'", [&] {
      library.summaries.push_back(
          summarize(name, *library.entries.find(name),
                    op ? ArrayRef(op->schema.attributes) : ArrayRef<AttributeSpec>(), &context));
    });
  }
}

/// What `library` would take from those that are loaded, or from Headrace.
static std::optional<std::string> findClash(const Library &library) {
  for (const std::unique_ptr<Library> &other : Libraries::get().loaded) {
    for (StringRef name : library.entries.getNames())
      if (other->entries.find(name))
        return ("op '" + name + "' is already defined by " + other->path).str();
    for (const KernelOp &op : library.kernelOps)
      for (const Kernel &kernel : op.kernels)
        for (const KernelOp &earlier : other->kernelOps)
          if (std::ranges::count(earlier.kernels, kernel.symbol, &Kernel::symbol) > 0)
            return "kernel '" + kernel.symbol + "' is already defined by " + other->path;
  }
  for (StringRef name : library.entries.getNames())
    if (ops::Registry::get().find(name))
      return ("op '" + name + "' is already defined by Headrace itself").str();
  return std::nullopt;
}

/// The compiler catches only NodeError, and no exception may reach MLIR's frames.
template <typename... Arguments>
static std::function<ops::Outputs(Arguments...)>
withNodeErrors(const std::function<ops::Outputs(Arguments...)> &function) {
  return [function](Arguments... arguments) {
    try {
      return function(arguments...);
    } catch (const NodeError &) {
      throw;
    } catch (const std::exception &error) {
      throw NodeError(error.what());
    }
  };
}

static void publish(const Library &library) {
  ops::Registry &registry = ops::Registry::get();
  for (StringRef name : library.entries.getNames()) {
    const ops::OpEntry &entry = *library.entries.find(name);
    registry.add((name + entry.signature + entry.defaults).str(), withNodeErrors(entry.expand));
    registry.setTraits(name, entry.traits);
    if (entry.gradient)
      registry.setGradient(name, withNodeErrors(entry.gradient));
  }
}

Expected<std::vector<OpSummary>> load(StringRef path) {
  auto refuse = [&](std::errc code, const Twine &reason) {
    return llvm::createStringError(std::make_error_code(code), path + ": " + reason);
  };
  auto file = mapFile(path);
  if (!file)
    return refuse(std::errc::no_such_file_or_directory,
                  "cannot read the plugin: " + llvm::errorToErrorCode(file.takeError()).message());
  auto library = std::make_unique<Library>();
  library->path = path;
  library->hash = llvm::toHex(llvm::BLAKE3::hash(arrayRefFromStringRef((*file)->getBuffer())));

  Libraries &libraries = Libraries::get();
  std::scoped_lock lock(libraries.mutex);
  for (const std::unique_ptr<Library> &other : libraries.loaded)
    if (other->hash == library->hash)
      return other->summaries;
  if (Error error = openSharedLibrary(path).moveInto(library->handle))
    return refuse(std::errc::no_such_file_or_directory, llvm::toString(std::move(error)));
  for (const std::unique_ptr<Library> &other : libraries.loaded)
    if (other->handle == library->handle)
      return refuse(std::errc::file_exists, "the plugin has changed since this process loaded it, "
                                            "and cannot be replaced; start a new process");
  try {
    readOps(*library);
  } catch (const std::exception &error) {
    return refuse(std::errc::invalid_argument, error.what());
  }
  if (std::optional<std::string> clash = findClash(*library))
    return refuse(std::errc::file_exists, *clash);
  publish(*library);
  return libraries.loaded.emplace_back(std::move(library))->summaries;
}

/// A library never changes once it is here.
static SmallVector<const Library *> listLibraries() {
  std::scoped_lock lock(Libraries::get().mutex);
  return llvm::map_to_vector(Libraries::get().loaded,
                             [](const auto &library) -> const Library * { return library.get(); });
}

SmallVector<std::string> getPaths() {
  return llvm::map_to_vector(listLibraries(), [](const Library *library) { return library->path; });
}

std::string getFingerprint() {
  auto hashes = llvm::map_to_vector(listLibraries(), std::mem_fn(&Library::hash));
  llvm::sort(hashes);
  return llvm::join(hashes, ",");
}

const KernelOp *findKernelOp(StringRef name) {
  for (const Library *library : listLibraries())
    if (const KernelOp *op = library->findKernelOp(name))
      return op;
  return nullptr;
}

bool lacksGradient(StringRef opType) {
  const KernelOp *op = findKernelOp(opType);
  return op && op->gradient.empty() && !ops::Registry::get().find(opType)->gradient;
}

std::map<std::string, void *> getKernels() {
  std::map<std::string, void *> addresses;
  for (const Library *library : listLibraries())
    for (const KernelOp &op : library->kernelOps)
      for (const Kernel &kernel : op.kernels)
        addresses[kernel.symbol] = kernel.address;
  return addresses;
}

void exposeKernels() {
  for (const auto &[symbol, address] : getKernels())
    if (Dl_info owner; dladdr(address, &owner))
      dlopen(owner.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

} // namespace headrace::plugins
