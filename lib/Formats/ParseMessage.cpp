#include "ParseMessage.h"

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

/// Says what the file is, if it is something that people mistake for a model.
static StringRef recognize(StringRef contents) {
  if (contents.starts_with("version https://git-lfs"))
    return "a Git LFS pointer; fetch the model with 'git lfs pull'";
  if (contents.starts_with("\x1f\x8b") || contents.starts_with("PK\x03\x04"))
    return "a compressed archive; unpack it first";
  if (contents.starts_with("\x89HDF"))
    return "a Keras HDF5 file, which is not supported";
  if (contents.substr(4).starts_with("TFL3"))
    return "a TensorFlow Lite file, which is not supported";
  if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff"))
    return "UTF-16 text; save it as UTF-8";
  if (contents.starts_with("<"))
    return "a web page; download the raw file instead";
  return "";
}

LogicalResult parseMessage(llvm::MemoryBufferRef file, StringRef kind, MLIRContext *context,
                           google::protobuf::Message &message, bool mayBeText) {
  StringRef contents = file.getBuffer();
  auto reportAt = [&](int line, int column) {
    return emitError(FileLineColLoc::get(context, file.getBufferIdentifier(), line, column));
  };
  if (contents.empty())
    return reportAt(0, 0) << "the file is empty";
  if (contents.size() > INT32_MAX)
    return reportAt(0, 0) << "the file is over 2 GiB, the limit of a " << kind;

  // TensorFlow writes text under any file name unless told otherwise, so the name cannot decide.
  google::protobuf::LogSilencer silence;
  if (message.ParseFromArray(contents.data(), static_cast<int>(contents.size())))
    return success();
  contents.consume_front("\xef\xbb\xbf");
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  google::protobuf::io::ArrayInputStream stream(contents.data(), static_cast<int>(contents.size()));
  if (mayBeText && parser.Parse(&stream, &message) && error.message.empty())
    return success();

  if (StringRef other = recognize(contents); !other.empty())
    return reportAt(0, 0) << "the file is not a " << kind << " but " << other;
  auto isControl = [](unsigned char c) { return c < ' ' && !llvm::isSpace(static_cast<char>(c)); };
  if (!mayBeText || llvm::any_of(contents.take_front(256), isControl))
    return reportAt(0, 0) << "the file is not a " << kind << ", or is cut short or damaged";
  return reportAt(error.line, error.column) << "not a valid text " << kind << ": " << error.message;
}

} // namespace headrace
