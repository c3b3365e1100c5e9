#ifndef HEADRACE_FORMATS_CHECKPOINT_H
#define HEADRACE_FORMATS_CHECKPOINT_H

#include "headrace/Evaluator/Array.h"

namespace headrace {

/// Reads TensorFlow's checkpoints: `PREFIX.index` and its `PREFIX.data-*` shards. Errors name the
/// file. A shard is only touched for the tensors that are read, and their checksums are verified.
class Checkpoint {
public:
  /// `path` is the prefix, one of the files, a SavedModel's folder, or a folder whose `checkpoint`
  /// file names the latest one.
  static Expected<Checkpoint> open(StringRef path, MLIRContext *context);

  /// In sorted order. A partitioned tensor appears once.
  std::vector<std::string> getKeys() const;
  Expected<RankedTensorType> getType(StringRef key) const;
  /// `part` is empty for the whole tensor, or as in a saver's `shape_and_slices`: "10 4 5,2:-" is
  /// rows 5 and 6 of a 10 by 4 tensor. It need not match the way the tensor was partitioned.
  Expected<Array> read(StringRef key, StringRef part = "") const;
  /// For a tensor that is one string.
  Expected<std::string> readString(StringRef key) const;

private:
  struct Reader;
  std::shared_ptr<Reader> reader;
};

/// Writes one shard. Whenever the process ends, `prefix` holds the earlier checkpoint or the new
/// one, whole. `companions` are the paths and contents of other files in its folder, which are
/// replaced after it, in order. A full disk changes none of the files.
Error writeCheckpoint(StringRef prefix, ArrayRef<std::pair<std::string, Array>> tensors,
                      ArrayRef<std::pair<std::string, std::string>> strings = {},
                      ArrayRef<std::pair<std::string, std::string>> companions = {});

} // namespace headrace

#endif
