#include "DiskCache.h"

#include "headrace/OpLibrary/Plugins.h"
#include "headrace/Support/StagedFile.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Host.h"

#include <atomic>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace headrace::graph {

namespace fs = llvm::sys::fs;

/// An entry is this, its file's name, the object's checksum, a newline and the object.
static constexpr StringLiteral kFormat = "headrace-step 2 ";
static constexpr uint64_t kDefaultLimit = uint64_t{1} << 30;
static constexpr uint64_t kMaxEntries = 20000;

namespace {

class HashingStream final : public raw_ostream {
public:
  std::string finish() {
    flush();
    return llvm::toHex(hash.final<20>(), /*LowerCase=*/true);
  }

private:
  void write_impl(const char *bytes, size_t size) override {
    hash.update(StringRef(bytes, size));
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  llvm::BLAKE3 hash;
  uint64_t position = 0;
};

} // namespace

/// Tells apart everything but the module that decides the object: this build, and the processor.
static std::optional<std::string> describeCompiler() {
  Dl_info binary;
  fs::file_status status;
  if (!dladdr(reinterpret_cast<void *>(&describeCompiler), &binary) ||
      fs::status(binary.dli_fname, status))
    return std::nullopt;
  SmallVector<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.getValue())
      features.push_back(feature.getKey().str());
  llvm::sort(features);
  return llvm::formatv("{0}{1} {2} {3} {4} {5} {6}", kFormat, HEADRACE_VERSION, LLVM_VERSION_STRING,
                       status.getSize(),
                       status.getLastModificationTime().time_since_epoch().count(),
                       llvm::sys::getHostCPUName(), llvm::join(features, ","));
}

static std::optional<std::string> openFolder() {
  SmallString<128> folder(llvm::sys::Process::GetEnv("HEADRACE_CACHE_DIR").value_or(""));
  if (folder.empty()) {
    if (!llvm::sys::path::cache_directory(folder))
      return std::nullopt;
    llvm::sys::path::append(folder, "headrace");
  }
  // The entries are code that this process will run.
  fs::file_status status;
  if (fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all) ||
      fs::status(folder, status) || status.getUser() != geteuid() ||
      (status.permissions() & (fs::group_write | fs::others_write)))
    return std::nullopt;
  return std::string(folder);
}

Expected<std::optional<CacheEntry>> CacheEntry::forModule(ModuleOp module, StringRef options) {
  static const std::optional<std::string> compiler = describeCompiler();
  CacheEntry entry;
  std::string limit = llvm::sys::Process::GetEnv("HEADRACE_CACHE_BYTES").value_or("");
  entry.limit = kDefaultLimit;
  if (!limit.empty() && StringRef(limit).getAsInteger(10, entry.limit))
    return makeError(Status::WrongValue,
                     "HEADRACE_CACHE_BYTES: expected a number of bytes, got '" + limit + "'");
  std::optional<std::string> folder = compiler && entry.limit > 0 ? openFolder() : std::nullopt;
  if (!folder)
    return std::nullopt;

  HashingStream hash;
  hash << *compiler << '\n' << plugins::getFingerprint() << '\n' << options << '\n';
  bool isWritten = succeeded(writeBytecodeToFile(module, hash));
  // llvm::pruneCache deletes only files with this prefix.
  entry.path = *folder + "/llvmcache-" + hash.finish();
  entry.folder = *folder;
  return isWritten ? std::optional(entry) : std::nullopt;
}

static std::string makeHeader(StringRef path, StringRef object) {
  return (kFormat + llvm::sys::path::filename(path) + " " +
          llvm::utohexstr(llvm::xxh3_64bits(object)) + "\n")
      .str();
}

std::unique_ptr<llvm::MemoryBuffer> CacheEntry::load() const {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return nullptr;
  StringRef object = (*file)->getBuffer().split('\n').second;
  if (!(*file)->getBuffer().starts_with(makeHeader(path, object)))
    return nullptr;
  // The entries that were used longest ago go first, and many file systems do not record reads.
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return llvm::MemoryBuffer::getMemBufferCopy(object);
}

void CacheEntry::store(StringRef object) const {
  if (object.size() > limit / 2)
    return;
  auto write = [&](raw_ostream &out) {
    out << makeHeader(path, object) << object;
    return Error::success();
  };
  // An entry holds the model's weights.
  Expected<StagedFile> file = StagedFile::create(path, write, fs::owner_read | fs::owner_write);
  llvm::consumeError(file ? file->commit() : file.takeError());

  // A scan of the folder is due each minute, and whenever this process alone may have filled the
  // room that the last one left.
  static std::atomic<uint64_t> unscanned = 0;
  uint64_t room = limit / 8;
  llvm::CachePruningPolicy policy;
  policy.Interval = std::chrono::minutes(1);
  if ((unscanned += object.size()) > room) {
    policy.Interval = std::chrono::seconds(0);
    unscanned = 0;
  }
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizePercentageOfAvailableSpace = 0;
  policy.MaxSizeBytes = limit - room;
  policy.MaxSizeFiles = kMaxEntries;
  if (llvm::pruneCache(folder, policy))
    StagedFile::removeAbandoned(folder);
}

} // namespace headrace::graph
