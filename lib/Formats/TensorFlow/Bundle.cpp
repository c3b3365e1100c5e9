#include "Bundle.h"

#include "Checksum.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/LEB128.h"

#include <leveldb/env.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

namespace headrace::tf {

namespace {

struct TableSource final : leveldb::RandomAccessFile {
  explicit TableSource(StringRef contents) : contents(contents) {}

  leveldb::Status Read(uint64_t offset, size_t size, leveldb::Slice *result,
                       char *) const override {
    StringRef part = contents.substr(offset, size);
    *result = {part.data(), part.size()};
    return {};
  }

  StringRef contents;
};

struct TableSink final : leveldb::WritableFile {
  leveldb::Status Append(const leveldb::Slice &bytes) override {
    contents.append(bytes.data(), bytes.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

  std::string contents;
};

} // namespace

bool isTable(StringRef contents) { return contents.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb"); }

/// LevelDB allocates and reads whatever sizes the footer and the list of blocks state. No checksum
/// covers the footer, so a damaged one can make any block the list. TensorFlow compresses none.
static bool hasSoundBlocks(StringRef table) {
  constexpr size_t kFooterBytes = 48;
  if (table.size() < kFooterBytes || !isTable(table))
    return false;
  llvm::DataExtractor file(table, /*IsLittleEndian=*/true, 8);
  llvm::DataExtractor::Cursor cursor(table.size() - kFooterBytes);
  bool fits = true;
  auto readBlock = [&] {
    uint64_t offset = file.getULEB128(cursor), size = file.getULEB128(cursor);
    fits &= offset < table.size() && size < table.size() - offset;
    return table.substr(offset, size);
  };
  readBlock();
  StringRef list = readBlock();
  // The entries are followed by the offsets that reading may start at, and by their count.
  fits = fits && list.size() >= 4 && *list.end() == leveldb::kNoCompression;
  uint64_t tail = fits ? 4 + uint64_t{4} * llvm::support::endian::read32le(list.end() - 4) : 0;
  fits = fits && tail <= list.size() && llvm::support::endian::read32le(list.end() - tail) == 0;
  uint64_t start = list.begin() - table.begin(), end = start + list.size() - tail;
  for (cursor.seek(start); fits && cursor && cursor.tell() < end;) {
    std::ignore = file.getULEB128(cursor);
    uint64_t keyBytes = file.getULEB128(cursor), valueBytes = file.getULEB128(cursor);
    file.skip(cursor, keyBytes);
    uint64_t value = cursor.tell();
    readBlock();
    fits &= cursor.tell() - value == valueBytes;
  }
  return !llvm::errorToBool(cursor.takeError()) && fits;
}

Expected<BundleIndex> BundleIndex::parse(StringRef contents, StringRef path) {
  if (!hasSoundBlocks(contents))
    return failAt(path, "this is not a checkpoint's index, or it is damaged or cut short");
  TableSource source(contents);
  leveldb::Table *opened = nullptr;
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Status status = leveldb::Table::Open(options, &source, contents.size(), &opened);
  BundleIndex index;
  if (std::unique_ptr<leveldb::Table> table(opened); status.ok()) {
    leveldb::ReadOptions reading;
    reading.verify_checksums = true;
    std::unique_ptr<leveldb::Iterator> row(table->NewIterator(reading));
    for (row->SeekToFirst(); row->Valid(); row->Next())
      index.entries.emplace(row->key().ToString(), row->value().ToString());
    status = row->status();
  }
  if (!status.ok())
    return failAt(path, "the index is damaged: " + status.ToString());
  auto header = index.entries.extract("");
  if (!header || !index.header.ParseFromString(header.mapped()) || index.header.num_shards() < 0)
    return failAt(path, "this is not a checkpoint's index");
  return index;
}

std::string BundleIndex::serialize() const {
  TableSink sink;
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  leveldb::TableBuilder table(options, &sink);
  table.Add("", header.SerializeAsString());
  for (const auto &[key, value] : entries)
    table.Add(key, value);
  table.Finish();
  return std::move(sink.contents);
}

std::string getShardPath(StringRef prefix, int shard, int count) {
  return llvm::formatv("{0}.data-{1:d5}-of-{2:d5}", prefix, shard, count);
}

StoredString::StoredString(StringRef text) {
  auto spell = [](uint32_t number) {
    return std::string(reinterpret_cast<const char *>(&number), sizeof(number));
  };
  std::string length = spell(text.size()), rest = spell(getMaskedChecksum(length)) + text.str();
  llvm::raw_string_ostream out(bytes);
  llvm::encodeULEB128(text.size(), out);
  out << rest;
  checksum = getMaskedChecksum(length + rest);
}

} // namespace headrace::tf
