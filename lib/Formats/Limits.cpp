#include "headrace/Formats/Limits.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace headrace {

static constexpr int64_t kMaxNodes = 1 << 21;
/// The deepest nest of branches that expands has 256 regions.
static constexpr int kMaxMlirDepth = 600;

namespace {

struct Extent {
  bool isWithin() const { return nodes <= kMaxNodes && depth <= maxDepth; }

  Error report() const {
    if (nodes > kMaxNodes)
      return makeError("the file has more than 2^21 nodes, which is the limit");
    if (depth > maxDepth)
      return makeError("the file nests more than " + Twine(maxDepth) +
                       " levels deep, which is the limit");
    return Error::success();
  }

  int maxDepth, depth = 0;
  int64_t nodes = 0;
};

} // namespace

/// Returns whether it reached the message's end.
static bool measureMessage(google::protobuf::io::CodedInputStream &in,
                           const google::protobuf::Descriptor &type, bool entersNodes,
                           Extent &extent) {
  using Wire = google::protobuf::internal::WireFormatLite;
  while (uint32_t tag = in.ReadTag()) {
    const auto *field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const auto *inner = field && Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED
                            ? field->message_type()
                            : nullptr;
    bool isNode = inner && inner->name() == "Node";
    extent.nodes += isNode ? 1 : 0;
    if (!inner || inner->name() == "Tensor" || (isNode && !entersNodes)) {
      if (!extent.isWithin() || !Wire::SkipField(&in, tag))
        return false;
      continue;
    }
    auto outer = in.ReadLengthAndPushLimit();
    ++extent.depth;
    if (!extent.isWithin() || !measureMessage(in, *inner, entersNodes, extent))
      return false;
    --extent.depth;
    in.PopLimit(outer);
  }
  return in.ConsumedEntireMessage();
}

static Error checkBinary(StringRef binary, const google::protobuf::Descriptor &type,
                         bool entersNodes) {
  google::protobuf::io::CodedInputStream in(binary.bytes_begin(), static_cast<int>(binary.size()));
  Extent extent{kMaxMessageDepth};
  measureMessage(in, type, entersNodes, extent);
  return extent.report();
}

Error checkNodeCount(StringRef binary, const google::protobuf::Descriptor &type) {
  return checkBinary(binary, type, /*entersNodes=*/false);
}

Error checkNesting(StringRef binary, const google::protobuf::Descriptor &type) {
  return checkBinary(binary, type, /*entersNodes=*/true);
}

/// Both languages write a node as the word `node` or `node_def`, and nest with the same brackets.
static Error checkText(StringRef text, StringRef comment, int maxDepth) {
  Extent extent{maxDepth};
  for (const char *next = text.begin(), *end = text.end(); next < end && extent.isWithin();) {
    const char *start = next++;
    switch (*start) {
    case '"':
    case '\'':
      while (next < end && *next != *start && *next != '\n')
        next += *next == '\\' && next + 1 < end ? 2 : 1;
      next += next < end ? 1 : 0;
      break;
    case '#':
    case '/':
      if (StringRef(start, end - start).starts_with(comment))
        next = std::find(next, end, '\n');
      break;
    case '-':
      next += next < end && *next == '>' ? 1 : 0;
      break;
    case '(':
    case '[':
    case '{':
    case '<':
      ++extent.depth;
      break;
    case ')':
    case ']':
    case '}':
    case '>':
      extent.depth = std::max(extent.depth - 1, 0);
      break;
    default:
      if (!llvm::isAlpha(*start))
        break;
      while (next < end && (llvm::isAlnum(*next) || *next == '_'))
        ++next;
      if (StringRef word(start, next - start); word == "node" || word == "node_def")
        ++extent.nodes;
    }
  }
  return extent.report();
}

Error checkTextMessage(StringRef text) { return checkText(text, "#", kMaxMessageDepth); }
Error checkMlirText(StringRef text) { return checkText(text, "//", kMaxMlirDepth); }

} // namespace headrace
