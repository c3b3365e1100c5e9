// A checkpoint is two files, and only one can be renamed at a time. But the index gives the number
// of shards, which is part of the data's name. So saving over a prefix goes like this:
//
//   1. The earlier data gets a second name, as shard 0 of 2.
//   2. The index is replaced by one that differs only in saying that there are 2 shards.
//   3. The new data replaces shard 0 of 1, which no index names any more.
//   4. The new index replaces the other, and the second name is removed.
//
// After each step, the prefix is a whole checkpoint for Headrace and for TensorFlow.

#include "Bundle.h"
#include "Checksum.h"
#include "Messages.h"
#include "headrace/Formats/Checkpoint.h"
#include "headrace/Support/Files.h"
#include "headrace/Support/StagedFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace headrace {

static constexpr int kAsideShardCount = 2;

namespace {

/// Files that take their names in the order that they were added, also if the power fails. None
/// does before all are on the disk.
class Replacement {
public:
  explicit Replacement(StringRef prefix)
      : prefix(prefix), folder(llvm::sys::path::has_parent_path(getIndexPath())
                                   ? llvm::sys::path::parent_path(getIndexPath()).str()
                                   : "."),
        descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    StagedFile::removeAbandoned(folder);
  }
  ~Replacement() { close(descriptor); }
  Replacement(const Replacement &) = delete;
  Replacement &operator=(const Replacement &) = delete;

  std::string getIndexPath() const { return prefix + ".index"; }

  Error add(Expected<StagedFile> file) {
    return file ? files.emplace_back(std::move(*file)).sync() : file.takeError();
  }

  Error commit() {
    // Two processes that save to one prefix take turns.
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
      continue;
    if (Error error = moveEarlierAside())
      return error;
    for (StagedFile &file : files)
      if (Error error = publish(file))
        return error;
    removeOtherShards();
    return Error::success();
  }

private:
  Error publish(StagedFile &file) const {
    Error error = file.commit();
    fsync(descriptor);
    return error;
  }

  Error publish(StringRef path, StringRef contents) const {
    Expected<StagedFile> file = StagedFile::create(path, contents);
    if (Error error = file ? file->sync() : file.takeError())
      return error;
    return publish(*file);
  }

  Error giveSecondName(const std::string &path, const std::string &name) const {
    unlink(name.c_str());
    if (!llvm::sys::fs::create_hard_link(path, name)) {
      fsync(descriptor);
      return Error::success();
    }
    // FAT and mounted buckets have no hard links.
    auto file = mapFile(path);
    return file ? publish(name, (*file)->getBuffer()) : file.takeError();
  }

  Error moveEarlierAside() const {
    std::string data = tf::getShardPath(prefix, 0, 1),
                aside = tf::getShardPath(prefix, 0, kAsideShardCount);
    if (!llvm::sys::fs::exists(getIndexPath()) || !llvm::sys::fs::exists(data))
      return Error::success();
    auto file = mapFile(getIndexPath());
    if (!file)
      return file.takeError();
    // There is nothing to protect if the index is damaged, or names other files.
    auto index = llvm::expectedToOptional(tf::BundleIndex::parse((*file)->getBuffer(), ""));
    if (!index || index->header.num_shards() != 1)
      return Error::success();
    index->header.set_num_shards(kAsideShardCount);
    if (Error error = giveSecondName(data, aside))
      return error;
    Error error = publish(getIndexPath(), index->serialize());
    if (error)
      unlink(aside.c_str());
    return error;
  }

  void removeOtherShards() const {
    std::string kept = llvm::sys::path::filename(tf::getShardPath(prefix, 0, 1)).str();
    auto isShard = [&](StringRef name) {
      size_t numbers = kept.size() - std::strlen("00000-of-00001");
      return name.size() == kept.size() && name.starts_with(StringRef(kept).take_front(numbers)) &&
             llvm::all_of(llvm::zip(name, kept), [](auto pair) {
               auto [own, other] = pair;
               return own == other || (llvm::isDigit(own) && llvm::isDigit(other));
             });
    };
    std::error_code code;
    for (llvm::sys::fs::directory_iterator file(folder, code), end; !code && file != end;
         file.increment(code))
      if (StringRef name = llvm::sys::path::filename(file->path()); name != kept && isShard(name))
        unlink(file->path().c_str());
  }

  std::string prefix, folder;
  int descriptor;
  std::vector<StagedFile> files;
};

} // namespace

Error writeCheckpoint(StringRef prefix, ArrayRef<std::pair<std::string, Array>> tensors,
                      ArrayRef<std::pair<std::string, std::string>> strings,
                      ArrayRef<std::pair<std::string, std::string>> companions) {
  tf::BundleIndex index;
  index.header.set_num_shards(1);
  index.header.mutable_version()->set_producer(tf::kBundleVersion);
  int64_t offset = 0;
  std::vector<StringRef> contents;
  auto add = [&](const std::string &key, tf::DataType type, ArrayRef<int64_t> sizes,
                 StringRef bytes, uint32_t checksum) {
    tf::BundleEntry entry;
    entry.set_dtype(type);
    tf::TensorShape &shape = *entry.mutable_shape();
    for (int64_t size : sizes)
      shape.add_dim()->set_size(size);
    entry.set_offset(std::exchange(offset, offset + std::ssize(bytes)));
    entry.set_size(std::ssize(bytes));
    entry.set_crc32c(checksum);
    contents.push_back(bytes);
    return !key.empty() && index.entries.emplace(key, entry.SerializeAsString()).second
               ? Error::success()
               : tf::failAt(prefix, "the key '" + key + "' is empty or is given twice");
  };
  for (const auto &[key, value] : tensors) {
    StringRef bytes = llvm::toStringRef(value.getBytes());
    if (Error error = add(key, tf::exportType(value.getElementType()), value.getShape(), bytes,
                          tf::getMaskedChecksum(bytes)))
      return error;
  }
  auto texts = llvm::map_to_vector(
      strings, [](const auto &entry) { return tf::StoredString(entry.second); });
  for (auto [key, text] : llvm::zip(llvm::make_first_range(strings), texts))
    if (Error error = add(key, tf::DT_STRING, {}, text.bytes, text.checksum))
      return error;

  Replacement replacement(prefix);
  auto writeData = [&](raw_ostream &out) {
    for (StringRef bytes : contents)
      out << bytes;
    return Error::success();
  };
  if (Error error = replacement.add(StagedFile::create(tf::getShardPath(prefix, 0, 1), writeData)))
    return error;
  if (Error error =
          replacement.add(StagedFile::create(replacement.getIndexPath(), index.serialize())))
    return error;
  for (const auto &[path, text] : companions)
    if (Error error = replacement.add(StagedFile::create(path, text)))
      return error;
  return replacement.commit();
}

} // namespace headrace
