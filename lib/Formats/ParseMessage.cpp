#include "ParseMessage.h"

#include "headrace/Formats/ForeignFiles.h"
#include "headrace/Formats/Limits.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

namespace headrace {

namespace {

/// Keeps the first error. In a graph's nodes, a field that we do not read is one too, unless it is
/// known to have no bearing on the results, so that a misspelled field is not silently lost.
struct FirstError final : google::protobuf::io::ErrorCollector {
  void AddError(int atLine, int atColumn, const std::string &text) override {
    if (message.empty())
      std::tie(line, column, message) = std::tuple(atLine + 1, atColumn + 1, text);
  }

  void AddWarning(int atLine, int atColumn, const std::string &text) override {
    StringRef owner = StringRef(text).split("headrace.tf.").second.take_while(llvm::isAlpha);
    StringRef field = StringRef(text).rsplit('"').first.rsplit('"').second;
    bool isStrict = llvm::is_contained({"", "Graph", "Node", "AttrEntry", "AttrValue",
                                        "FunctionReference", "Tensor", "TensorShape", "Versions"},
                                       owner);
    if (isStrict && !field.starts_with("experimental_") &&
        !llvm::is_contained({"debug_info", "resource_handle_val", "variant_val", "float8_val"},
                            field))
      AddError(atLine, atColumn, text);
  }

  int line = 0, column = 0;
  std::string message;
};

} // namespace

/// Almost any few bytes are a valid message of unknown fields.
static bool hasKnownField(const google::protobuf::Message &message) {
  std::vector<const google::protobuf::FieldDescriptor *> fields;
  message.GetReflection()->ListFields(message, &fields);
  return !fields.empty();
}

static bool looksLikeText(StringRef contents) {
  return llvm::none_of(contents.take_front(256), [](unsigned char c) {
    return c < ' ' && !llvm::isSpace(static_cast<char>(c));
  });
}

static bool parseText(StringRef text, google::protobuf::Message &message, FirstError &error) {
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxMessageDepth);
  google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  return parser.Parse(&stream, &message) && error.message.empty();
}

LogicalResult parseMessage(llvm::MemoryBufferRef file, StringRef kind, MLIRContext *context,
                           google::protobuf::Message &message, bool mayBeText) {
  StringRef contents = file.getBuffer();
  auto reportAt = [&](int line, int column) {
    return emitError(FileLineColLoc::get(context, file.getBufferIdentifier(), line, column));
  };
  auto report = [&](Error error) { return reportAt(0, 0) << llvm::toString(std::move(error)); };
  if (contents.empty())
    return reportAt(0, 0) << "the file is empty";
  if (contents.size() > kMaxMessageBytes)
    return reportAt(0, 0) << "the file is over 2 GiB, the limit of a " << kind;

  // TensorFlow writes text under any file name unless told otherwise, so the name cannot decide.
  google::protobuf::LogSilencer silence;
  std::optional<ForeignFile> other = recognizeContents(contents);
  if (Error error = checkNodeCount(contents, *message.GetDescriptor()))
    return report(std::move(error));
  if (message.ParseFromArray(contents.data(), static_cast<int>(contents.size())) &&
      (!other || hasKnownField(message)))
    return success();

  StringRef text = contents;
  text.consume_front("\xef\xbb\xbf");
  bool isText = mayBeText && looksLikeText(text);
  if (Error error =
          isText ? checkTextMessage(text) : checkNesting(contents, *message.GetDescriptor())) {
    if (!other)
      return report(std::move(error));
    llvm::consumeError(std::move(error));
    isText = false;
  }
  FirstError error;
  if (isText && parseText(text, message, error) && (!other || hasKnownField(message)))
    return success();
  if (other)
    return reportAt(0, 0) << "the file is not a " << kind << " but " << other->str();
  if (!isText)
    return reportAt(0, 0) << "the file is not a " << kind << ", or is cut short or damaged";
  return reportAt(error.line, error.column) << "not a valid text " << kind << ": " << error.message;
}

} // namespace headrace
