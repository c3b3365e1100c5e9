#include "headrace/Formats/Npy.h"

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Formats/ForeignFiles.h"
#include "headrace/Support/Files.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"

namespace headrace {

static constexpr StringLiteral kMagic = "\x93NUMPY";

/// What the first group of `pattern` matches in the header's value for `key`.
static std::optional<StringRef> findField(StringRef header, StringRef key, StringRef pattern) {
  SmallVector<StringRef> groups;
  if (!llvm::Regex(("['\"]" + key + "['\"] *: *" + pattern).str()).match(header, &groups))
    return std::nullopt;
  return groups[1];
}

/// Reads a type code such as "f4".
static Type parseTypeCode(StringRef code, MLIRContext *context) {
  uint8_t bytes = 0;
  if (code.empty() || code.drop_front().getAsInteger(10, bytes))
    return {};
  StringRef kind = code[0] == 'f' ? "float" : code[0] == 'i' ? "int" : code[0] == 'u' ? "uint" : "";
  Type type = dfg::getTypeByName(context, code == "b1" ? "bool" : (kind + Twine(bytes * 8)).str());
  return dfg::isElementType(type) ? type : Type();
}

static Array fromColumnMajor(const Array &stored) {
  Array array(stored.getType());
  ArrayRef<int64_t> shape = array.getShape();
  for (int64_t position = 0; position < array.size(); ++position) {
    int64_t source = 0;
    for (int64_t rest = position; int64_t size : llvm::reverse(shape)) {
      source = source * size + rest % size;
      rest /= size;
    }
    array.copyElement(position, stored, source);
  }
  return array;
}

Expected<Array> parseNpy(StringRef contents, MLIRContext *context) {
  context->loadDialect<dfg::DfgDialect>();
  if (!contents.consume_front(kMagic)) {
    std::optional<ForeignFile> other = recognizeContents(contents);
    return makeError("not a .npy file" + (other ? " but " + other->what.str() : "") +
                     "; save the one array with numpy.save");
  }
  if (contents.size() < 6)
    return makeError("the file is cut short");
  int version = static_cast<unsigned char>(contents[0]);
  if (version < 1 || version > 3)
    return makeError("version " + Twine(version) + " of the .npy format is not supported");
  size_t headerSize = version == 1 ? llvm::support::endian::read16le(contents.data() + 2)
                                   : llvm::support::endian::read32le(contents.data() + 2);
  contents = contents.drop_front(version == 1 ? 4 : 6);
  if (headerSize > UINT16_MAX)
    return makeError("the header is over 64 KiB, which is the limit");
  StringRef header = contents.take_front(headerSize), data = contents.substr(headerSize);

  std::optional<StringRef> code = findField(header, "descr", "['\"]([^'\"]*)['\"]");
  std::optional<StringRef> order = findField(header, "fortran_order", "(True|False)");
  std::optional<StringRef> sizes = findField(header, "shape", "\\(([0-9L, ]*)\\)");
  if (!code || !order || !sizes)
    return makeError("the header is damaged, or does not describe a plain array");
  Type element = parseTypeCode(code->ltrim("<>|="), context);
  if (!element)
    return makeError("arrays of type '" + *code +
                     "' are not supported; convert it to booleans, integers or floats");
  SmallVector<int64_t> shape;
  for (StringRef size : llvm::split(*sizes, ','))
    if (!size.trim().empty() && size.trim("L ").getAsInteger(10, shape.emplace_back()))
      return makeError("the header has the invalid shape (" + *sizes + ")");
  if (!dfg::isWithinLimits(shape))
    return makeError("the array has over 32 dimensions or 2^40 elements");

  auto type = RankedTensorType::get(shape, element);
  int64_t width = dfg::getByteWidth(element), bytes = type.getNumElements() * width;
  if (std::ssize(data) != bytes)
    return makeError("expected " + Twine(bytes) + " bytes of data, got " + Twine(data.size()));
  Array array(type);
  llvm::copy(data, array.data());
  for (int64_t i = 0; code->starts_with(">") && i < array.size(); ++i)
    std::reverse(array.data() + i * width, array.data() + (i + 1) * width);
  for (int64_t i = 0; element.isInteger(1) && i < array.size(); ++i)
    array.setInt(i, array.getInt(i) != 0);
  return *order == "True" ? fromColumnMajor(array) : array;
}

Error printNpy(const Array &array, raw_ostream &out) {
  Type element = array.getElementType();
  if (element.isBF16())
    return makeError("the .npy format has no bfloat16");
  // The first letters of bool, float, int and uint are NumPy's codes.
  std::string header = llvm::formatv("{{'descr': '{0}{1}{2}', 'fortran_order': False, 'shape': (",
                                     array.getElementBytes() == 1 ? '|' : '<',
                                     dfg::getTypeName(element).front(), array.getElementBytes());
  for (int64_t size : array.getShape())
    header += std::to_string(size) + ", ";
  header += ")}";
  size_t used = kMagic.size() + 4 + header.size() + 1;
  header += std::string(llvm::alignTo(used, 64) - used, ' ') + '\n';

  out << kMagic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(out, header.size(), llvm::endianness::little);
  out << header << StringRef(array.data(), array.getBytes().size());
  return Error::success();
}

Expected<Array> readNpy(StringRef path, MLIRContext *context) {
  auto file = mapFile(path);
  if (!file)
    return file.takeError();
  Expected<Array> array = parseNpy((*file)->getBuffer(), context);
  if (!array)
    return llvm::createFileError(path, array.takeError());
  return array;
}

Error writeNpy(const Array &array, StringRef path) {
  return writeFile(path, [&](raw_ostream &out) { return printNpy(array, out); });
}

} // namespace headrace
