#ifndef HEADRACE_LIB_FORMATS_TENSORFLOW_BUNDLE_H
#define HEADRACE_LIB_FORMATS_TENSORFLOW_BUNDLE_H

#include "headrace/Support/LLVM.h"
#include "headrace_saved.pb.h"

#include <map>

/// What the reader and the writer of checkpoints both know of TensorFlow's tensor bundles.
namespace headrace::tf {

inline constexpr int kBundleVersion = 1;

struct BundleIndex {
  /// Errors name `path`.
  static Expected<BundleIndex> parse(StringRef contents, StringRef path);
  std::string serialize() const;

  BundleHeader header;
  /// Serialized BundleEntry messages, none of which has the empty key.
  std::map<std::string, std::string, std::less<>> entries;
};

/// Whether the file ends as an index does, or a whole checkpoint of the V1 format.
bool isTable(StringRef contents);

std::string getShardPath(StringRef prefix, int shard, int count);

/// A string is stored after its length and the length's checksum. The checksums take the length as
/// 32 bits.
struct StoredString {
  explicit StoredString(StringRef text);

  std::string bytes;
  uint32_t checksum;
};

inline Error failAt(const Twine &path, const Twine &reason) {
  return llvm::createFileError(path, makeError(reason));
}

} // namespace headrace::tf

#endif
