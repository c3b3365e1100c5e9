#include "headrace/Formats/EventFile.h"

#include "Checksum.h"
#include "headrace/Support/Files.h"
#include "headrace_saved.pb.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"

#include <chrono>
#include <unistd.h>

namespace headrace {

static tf::Summary::Value &addValue(tf::Summary &summary, StringRef tag) {
  tf::Summary::Value &value = *summary.add_value();
  value.set_tag(tag.str());
  return value;
}

std::string encodeScalarSummary(StringRef tag, float value) {
  tf::Summary summary;
  addValue(summary, tag).set_simple_value(value);
  return summary.SerializeAsString();
}

/// The upper ends of the buckets, which do not belong to them.
static std::vector<double> getBucketLimits() {
  constexpr double kSmallest = 1e-12, kLargest = 1e20, kGrowth = 1.1;
  std::vector<double> limits{0, -std::numeric_limits<double>::max(),
                             std::numeric_limits<double>::max()};
  double limit = kSmallest;
  while (limit < kLargest) {
    limits.insert(limits.end(), {limit, -limit});
    limit *= kGrowth;
  }
  llvm::sort(limits);
  return limits;
}

Expected<std::string> encodeHistogramSummary(StringRef tag, ArrayRef<double> values) {
  static const std::vector<double> limits = getBucketLimits();
  tf::Summary summary;
  tf::Summary::Histogram &histogram = *addValue(summary, tag).mutable_histo();
  histogram.set_min(limits.back());
  histogram.set_max(limits.front());
  histogram.set_num(static_cast<double>(values.size()));
  std::vector<double> counts(limits.size());
  for (double value : values) {
    if (!std::isfinite(value))
      return makeError("the histogram '" + tag + "' has a value that is NaN or infinite");
    ++counts[std::upper_bound(limits.begin(), limits.end() - 1, value) - limits.begin()];
    histogram.set_min(std::min(histogram.min(), value));
    histogram.set_max(std::max(histogram.max(), value));
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_squares(histogram.sum_squares() + value * value);
  }
  // A run of empty buckets is written as one.
  for (size_t i = 0; i < limits.size(); ++i) {
    if (counts[i] == 0 && i + 1 < limits.size() && counts[i + 1] == 0)
      continue;
    histogram.add_bucket_limit(limits[i]);
    histogram.add_bucket(counts[i]);
  }
  return summary.SerializeAsString();
}

Expected<EventWriter> EventWriter::create(StringRef folder, StringRef suffix) {
  tf::Event first;
  first.set_wall_time(
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
  first.set_file_version("brain.Event:2");
  // TensorBoard reads a folder's files in the order of their names.
  std::string stem = llvm::formatv("{0}/events.out.tfevents.{1:f6}.headrace",
                                   folder.empty() ? "." : folder, first.wall_time());
  EventWriter writer;
  std::error_code code = llvm::sys::fs::create_directories(folder.empty() ? "." : folder);
  for (int attempt = 0; !code; ++attempt) {
    writer.path = stem + "." + std::to_string(attempt) + suffix.str();
    writer.out =
        std::make_unique<llvm::raw_fd_ostream>(writer.path, code, llvm::sys::fs::CD_CreateNew);
    if (code != std::errc::file_exists)
      break;
    code.clear();
  }
  if (code)
    return llvm::createFileError(folder, code);
  if (Error error = writer.add(first.SerializeAsString()))
    return error;
  return writer;
}

Error EventWriter::add(StringRef event) {
  std::string length(sizeof(uint64_t), '\0');
  llvm::support::endian::write64le(length.data(), event.size());
  uint64_t start = out->tell();
  for (StringRef part : {StringRef(length), event}) {
    *out << part;
    llvm::support::endian::write(*out, tf::getMaskedChecksum(part), llvm::endianness::little);
  }
  out->flush();
  std::error_code code = out->error();
  if (!code)
    return Error::success();
  // Half an event would hide all that follow it.
  std::ignore = truncate(path.c_str(), static_cast<off_t>(start));
  out->seek(start);
  out->clear_error();
  return llvm::createFileError(path, code);
}

Expected<EventReader> EventReader::open(StringRef path) {
  EventReader reader;
  if (Error error = mapFile(path).moveInto(reader.file))
    return error;
  reader.rest = reader.file->getBuffer();
  return reader;
}

Expected<std::optional<StringRef>> EventReader::next() {
  StringRef unread = rest, part;
  // First the length, and then the event. Each is followed by its checksum.
  for (bool isLength : {true, false}) {
    uint64_t size = isLength ? sizeof(uint64_t) : llvm::support::endian::read64le(part.data());
    if (unread.size() < sizeof(uint32_t) || unread.size() - sizeof(uint32_t) < size)
      return std::nullopt;
    part = unread.take_front(size);
    if (llvm::support::endian::read32le(part.end()) != tf::getMaskedChecksum(part))
      return llvm::createFileError(file->getBufferIdentifier(),
                                   makeError("an event is damaged: its checksum does not match"));
    unread = unread.drop_front(size + sizeof(uint32_t));
  }
  rest = unread;
  return part;
}

} // namespace headrace
