#include "Bundle.h"

#include "Checksum.h"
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

/// No checksum covers the footer, and LevelDB allocates whatever sizes it states.
static bool hasSoundFooter(StringRef table) {
  constexpr size_t kFooterBytes = 48, kNumbers = 4;
  if (table.size() < kFooterBytes || !isTable(table))
    return false;
  const uint8_t *next = table.take_back(kFooterBytes).bytes_begin();
  const char *problem = nullptr;
  for (size_t i = 0; i < kNumbers; ++i)
    if (llvm::decodeULEB128AndInc(next, table.bytes_end(), &problem) > table.size() || problem)
      return false;
  return true;
}

Expected<BundleIndex> BundleIndex::parse(StringRef contents, StringRef path) {
  if (!hasSoundFooter(contents))
    return failAt(path, "this is not a checkpoint's index, or it is cut short");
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
