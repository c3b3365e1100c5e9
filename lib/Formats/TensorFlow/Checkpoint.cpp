#include "headrace/Formats/Checkpoint.h"

#include "Bundle.h"
#include "Checksum.h"
#include "Messages.h"
#include "headrace/Support/Files.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/text_format.h>
#include <map>

namespace headrace {

namespace fs = llvm::sys::fs;
using tf::failAt;
using tf::getShardPath;

static Expected<std::string> findLatest(StringRef folder) {
  std::string statePath = (folder + "/checkpoint").str();
  auto file = mapFile(statePath);
  if (!file)
    return file.takeError();
  google::protobuf::LogSilencer silence;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(1);
  tf::CheckpointState state;
  if (!parser.ParseFromString((*file)->getBuffer().str(), &state) ||
      state.model_checkpoint_path().empty())
    return failAt(statePath, "it does not name a checkpoint");
  // An absolute path is often that of the machine where the model was trained.
  StringRef latest = state.model_checkpoint_path();
  std::string beside = (folder + "/" + llvm::sys::path::filename(latest)).str();
  if (llvm::sys::path::is_relative(latest) && fs::exists(folder + "/" + latest + ".index"))
    return (folder + "/" + latest).str();
  return fs::exists(beside + ".index") || !fs::exists(latest + ".index") ? beside : latest.str();
}

static Expected<std::string> findPrefix(StringRef path) {
  if (fs::exists(path + ".index"))
    return path.str();
  if (fs::is_directory(path)) {
    for (StringRef inner : {"/variables/variables", "/variables"})
      if (fs::exists(path + inner + ".index"))
        return (path + inner).str();
    return findLatest(path);
  }
  auto [stem, extension] = path.rsplit('.');
  bool isPart = extension == "index" || extension == "meta" || extension.starts_with("data-");
  return (isPart ? stem : path).str();
}

static bool isFirstFormat(StringRef prefix) {
  return llvm::any_of(ArrayRef<StringRef>{"", "-00000-of-00001"}, [&](StringRef suffix) {
    auto file = llvm::expectedToOptional(mapFile(prefix + suffix));
    return file && tf::isTable((*file)->getBuffer());
  });
}

/// A signed number of TensorFlow's order-preserving code: as many one bits as it has bytes, then
/// the number, with the whole inverted if it is negative.
static void appendOrdered(int64_t value, std::string &key) {
  auto magnitude = static_cast<uint64_t>(value < 0 ? ~value : value);
  unsigned bytes = (std::bit_width(magnitude) / 7) + 1;
  APInt code = APInt(8 * bytes, magnitude) | APInt::getHighBitsSet(8 * bytes, bytes);
  if (value < 0)
    code.flipAllBits();
  while (bytes-- > 0)
    key += static_cast<char>(code.extractBitsAsZExtValue(8, 8 * bytes));
}

/// The index's key for one stored part of a partitioned tensor.
static std::string getSliceKey(StringRef name, const tf::BundleEntry::Slice &slice) {
  std::string key(1, '\0');
  for (char c : name) {
    key += c;
    if (c == '\0' || c == '\xff')
      key += static_cast<char>(~c);
  }
  key += {'\0', '\1'};
  key += slice.extent().empty() ? std::string(1, '\0')
                                : std::string{'\1', static_cast<char>(slice.extent_size())};
  for (const auto &extent : slice.extent()) {
    appendOrdered(extent.start(), key);
    appendOrdered(extent.has_length() ? extent.length() : -1, key);
  }
  return key;
}

namespace {

/// A block of a tensor.
struct Box {
  static Box whole(ArrayRef<int64_t> shape) {
    return {SmallVector<int64_t>(shape.size()), llvm::to_vector(shape)};
  }

  bool fits(ArrayRef<int64_t> shape) const {
    return size.size() == shape.size() && llvm::all_of(llvm::seq(shape.size()), [&](size_t axis) {
             return start[axis] >= 0 && size[axis] >= 0 && start[axis] <= shape[axis] - size[axis];
           });
  }

  Box intersect(const Box &other) const {
    Box both = *this;
    for (size_t axis = 0; axis < size.size(); ++axis) {
      int64_t end = std::min(start[axis] + size[axis], other.start[axis] + other.size[axis]);
      both.start[axis] = std::max(start[axis], other.start[axis]);
      both.size[axis] = std::max<int64_t>(end - both.start[axis], 0);
    }
    return both;
  }

  int64_t count() const { return llvm::product_of(size); }

  /// The position among this box's elements of element `index` of `inner`.
  int64_t locate(const Box &inner, int64_t index) const {
    int64_t position = 0, stride = 1;
    for (size_t axis = size.size(); axis-- > 0; index /= inner.size[axis], stride *= size[axis])
      position += (inner.start[axis] - start[axis] + index % inner.size[axis]) * stride;
    return position;
  }

  SmallVector<int64_t> start, size;
};

struct Piece {
  Box box;
  StringRef bytes;
};

} // namespace

static std::optional<Box> parsePart(StringRef part, ArrayRef<int64_t> shape) {
  Box box = Box::whole(shape);
  if (part.empty())
    return box;
  for (int64_t size : shape) {
    int64_t stated = 0;
    if (part.consumeInteger(10, stated) || stated != size || !part.consume_front(" "))
      return std::nullopt;
  }
  for (auto [start, size] : llvm::zip(box.start, box.size)) {
    if (!part.consume_front("-") && (part.consumeInteger(10, start) || !part.consume_front(",") ||
                                     part.consumeInteger(10, size)))
      return std::nullopt;
    part.consume_front(":");
  }
  return part.empty() && box.fits(shape) ? std::optional(box) : std::nullopt;
}

static void copyOverlap(const Piece &piece, const Box &wanted, Array &result) {
  Box both = piece.box.intersect(wanted);
  int64_t run = 1, width = result.getElementBytes();
  for (size_t axis = both.size.size(); axis-- > 0;) {
    run *= both.size[axis];
    if (both.size[axis] != piece.box.size[axis] || both.size[axis] != wanted.size[axis])
      break;
  }
  for (int64_t i = 0, count = both.count(); i < count; i += run)
    std::memcpy(result.data() + wanted.locate(both, i) * width,
                piece.bytes.data() + piece.box.locate(both, i) * width, run * width);
}

struct Checkpoint::Reader {
  Error fail(StringRef key, const Twine &reason) const {
    return failAt(prefix + ".index", "tensor '" + key + "' " + reason);
  }

  Expected<tf::BundleEntry> find(StringRef key, StringRef name) const {
    auto found = index.entries.find(key);
    if (found == index.entries.end())
      return fail(name, key == name ? "is not in the checkpoint" : "lacks one of its parts");
    tf::BundleEntry entry;
    if (!entry.ParseFromString(found->second))
      return fail(name, "has a damaged entry");
    return entry;
  }

  Expected<StringRef> loadUnchecked(StringRef name, const tf::BundleEntry &entry, int64_t bytes) {
    if (entry.size() != bytes || entry.offset() < 0 || entry.shard_id() < 0 ||
        entry.shard_id() >= shardCount)
      return fail(name, "has a damaged entry");
    std::string path = getShardPath(prefix, entry.shard_id(), shardCount);
    std::unique_ptr<llvm::MemoryBuffer> &shard = shards[entry.shard_id()];
    if (Error error = shard ? Error::success() : mapFile(path).moveInto(shard))
      return error;
    StringRef stored = shard->getBuffer().substr(entry.offset(), bytes);
    if (std::ssize(stored) != bytes)
      return failAt(path, "the file is cut short before the end of tensor '" + name + "'");
    return stored;
  }

  Error reportDamage(StringRef name, const tf::BundleEntry &entry) const {
    return failAt(getShardPath(prefix, entry.shard_id(), shardCount),
                  "tensor '" + name + "' is damaged: its checksum does not match");
  }

  Expected<StringRef> load(StringRef name, const tf::BundleEntry &entry, int64_t bytes) {
    Expected<StringRef> stored = loadUnchecked(name, entry, bytes);
    if (stored && tf::getMaskedChecksum(*stored) != entry.crc32c())
      return reportDamage(name, entry);
    return stored;
  }

  /// The stored pieces that overlap `wanted`.
  Expected<std::vector<Piece>> gather(StringRef name, RankedTensorType type, const Box &wanted) {
    tf::BundleEntry entry = cantFail(find(name, name));
    std::vector<Piece> pieces;
    auto add = [&](const Box &box, const tf::BundleEntry &stored) {
      return load(name, stored, box.count() * dfg::getByteWidth(type.getElementType()))
          .moveInto(pieces.emplace_back(Piece{box}).bytes);
    };
    if (entry.slices().empty())
      if (Error error = add(Box::whole(type.getShape()), entry))
        return error;
    for (const tf::BundleEntry::Slice &slice : entry.slices()) {
      Box box = Box::whole(type.getShape());
      for (auto [start, size, extent] : llvm::zip(box.start, box.size, slice.extent()))
        if (extent.has_length())
          std::tie(start, size) = std::pair(extent.start(), extent.length());
      if (slice.extent_size() != type.getRank() || !box.fits(type.getShape()))
        return fail(name, "has a part that lies outside it");
      if (box.intersect(wanted).count() == 0)
        continue;
      Expected<tf::BundleEntry> stored = find(getSliceKey(name, slice), name);
      if (Error error = stored ? add(box, *stored) : stored.takeError())
        return error;
    }
    return pieces;
  }

  MLIRContext *context;
  std::string prefix;
  tf::BundleIndex index;
  int shardCount = index.header.num_shards();
  std::map<int, std::unique_ptr<llvm::MemoryBuffer>> shards;
};

Expected<Checkpoint> Checkpoint::open(StringRef path, MLIRContext *context) {
  context->loadDialect<dfg::DfgDialect>();
  std::string prefix;
  if (Error error = findPrefix(path).moveInto(prefix))
    return error;
  if (!fs::exists(prefix + ".index") && isFirstFormat(prefix))
    return failAt(prefix, "this checkpoint has TensorFlow's V1 format, which is not supported; "
                          "restore it in TensorFlow and save it again");
  std::string indexPath = prefix + ".index";
  std::unique_ptr<llvm::MemoryBuffer> file, earlier;
  Checkpoint checkpoint;
  // Another process may be saving over the prefix. The first shard, which is all that Headrace
  // writes, belongs to the index if that is the same before and after the shard is opened.
  while (true) {
    if (Error error = mapFile(indexPath).moveInto(file))
      return error;
    if (earlier && earlier->getBuffer() == file->getBuffer())
      return checkpoint;
    Expected<tf::BundleIndex> index = tf::BundleIndex::parse(file->getBuffer(), indexPath);
    if (!index)
      return index.takeError();
    if (index->header.endianness() != 0 ||
        index->header.version().min_consumer() > tf::kBundleVersion)
      return failAt(indexPath, "big-endian checkpoints and newer versions are not supported");
    checkpoint.reader = std::make_shared<Reader>(Reader{context, prefix, std::move(*index)});
    // A missing shard is an error only when a tensor in it is read.
    llvm::consumeError(mapFile(getShardPath(prefix, 0, checkpoint.reader->shardCount))
                           .moveInto(checkpoint.reader->shards[0]));
    earlier = std::move(file);
  }
}

std::vector<std::string> Checkpoint::getKeys() const {
  std::vector<std::string> keys;
  for (const std::string &key : llvm::make_first_range(reader->index.entries))
    if (key.front() != '\0')
      keys.push_back(key);
  return keys;
}

Expected<RankedTensorType> Checkpoint::getType(StringRef key) const {
  Expected<tf::BundleEntry> entry = reader->find(key, key);
  if (!entry)
    return entry.takeError();
  auto shape = llvm::map_to_vector(entry->shape().dim(), std::mem_fn(&tf::TensorShape::Dim::size));
  if (llvm::any_of(shape, [](int64_t size) { return size < 0; }) || !dfg::isWithinLimits(shape))
    return reader->fail(key, "needs a shape of at most 32 dimensions and 2^40 elements");
  return RankedTensorType::get(shape, tf::importType(entry->dtype(), reader->context));
}

Expected<Array> Checkpoint::read(StringRef key, StringRef part) const {
  Expected<RankedTensorType> type = getType(key);
  if (!type)
    return type.takeError();
  if (!dfg::isElementType(type->getElementType()))
    return reader->fail(key, "has type " + dfg::getTypeName(type->getElementType()) +
                                 ", which is not supported");
  std::optional<Box> wanted = parsePart(part, type->getShape());
  if (!wanted)
    return reader->fail(key, "has shape " + toString(toShape(type->getShape())) + ", so '" + part +
                                 "' is not a part of it");
  Expected<std::vector<Piece>> pieces = reader->gather(key, *type, *wanted);
  if (!pieces)
    return pieces.takeError();
  int64_t covered = 0;
  for (const Piece &piece : *pieces)
    covered += piece.box.intersect(*wanted).count();
  if (covered != wanted->count())
    return reader->fail(key, "has parts that overlap or leave a gap");

  Array result(type->clone(wanted->size));
  for (const Piece &piece : *pieces)
    copyOverlap(piece, *wanted, result);
  if (type->getElementType().isInteger(1))
    for (int64_t i = 0; i < result.size(); ++i)
      result.setInt(i, result.getInt(i) != 0);
  return result;
}

Expected<std::string> Checkpoint::readString(StringRef key) const {
  Expected<RankedTensorType> type = getType(key);
  if (!type)
    return type.takeError();
  if (type->getRank() != 0 || dfg::getTypeName(type->getElementType()) != "string")
    return reader->fail(key, "is not one string");
  tf::BundleEntry entry = cantFail(reader->find(key, key));
  Expected<StringRef> stored = reader->loadUnchecked(key, entry, entry.size());
  if (!stored)
    return stored.takeError();
  StringRef text =
      stored->take_back(llvm::decodeULEB128(stored->bytes_begin(), nullptr, stored->bytes_end()));
  if (tf::StoredString expected(text);
      expected.bytes != *stored || expected.checksum != entry.crc32c())
    return reader->reportDamage(key, entry);
  return text.str();
}

} // namespace headrace
