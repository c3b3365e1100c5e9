#include "Tensors.h"

#include "headrace/Evaluator/Array.h"
#include "headrace/OpLibrary/ONNX.h"
#include "headrace/Support/InputFiles.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace headrace::onnx {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

/// Links are followed. A model hub's cache links both the model and its data into one other folder,
/// so the folder that the model really lies in counts too.
static Expected<std::string> findDataFile(StringRef location, StringRef modelPath) {
  Error outside = makeError("its data file '" + location + "' is not inside the model's folder");
  if (location.empty() || location.contains('\0') || path::is_absolute(location) ||
      llvm::is_contained(llvm::make_range(path::begin(location), path::end(location)), ".."))
    return outside;
  SmallString<256> folder(path::parent_path(modelPath)), file = folder, real, realFolder, realModel;
  path::append(file, location);
  if (std::error_code error = fs::real_path(file, real)) {
    llvm::consumeError(std::move(outside));
    return makeError("cannot read its data file '" + file + "': " + error.message());
  }
  auto holds = [&](StringRef root) { return real.starts_with((root.rtrim('/') + "/").str()); };
  if ((fs::real_path(folder.empty() ? "." : folder.str(), realFolder) || !holds(realFolder)) &&
      (fs::real_path(modelPath, realModel) || !holds(path::parent_path(realModel))))
    return outside;
  llvm::consumeError(std::move(outside));
  return real.str().str();
}

static Expected<std::unique_ptr<llvm::MemoryBuffer>>
readExternal(const Tensor &tensor, uint64_t size, StringRef modelPath) {
  StringRef location;
  uint64_t offset = 0, length = size, available = 0;
  for (const Tensor::Entry &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    else if ((entry.key() == "offset" || entry.key() == "length") &&
             StringRef(entry.value()).getAsInteger(10, entry.key() == "offset" ? offset : length))
      return makeError("the " + entry.key() + " of its data is not a count of bytes");
  }
  Expected<std::string> file = findDataFile(location, modelPath);
  if (!file)
    return file.takeError();
  if (length != size)
    return makeError("expected " + Twine(size) + " bytes of data, got " + Twine(length));
  if (!fs::is_regular_file(*file) || fs::file_size(*file, available) || offset > available ||
      size > available - offset)
    return makeError("its data file '" + location + "' is cut short, or is not a plain file");
  auto buffer = llvm::MemoryBuffer::getFileSlice(*file, size, offset);
  if (!buffer)
    return makeError("cannot read its data file '" + location +
                     "': " + buffer.getError().message());
  InputFiles::note(*file);
  return std::move(*buffer);
}

/// The bytes of the values that are listed one by one.
static std::string packListed(const Tensor &tensor, Type element) {
  std::string bytes;
  auto pack = [&](const auto &values) {
    for (auto value : values)
      bytes.append(reinterpret_cast<const char *>(&value), dfg::getByteWidth(element));
  };
  if (element.isF32())
    pack(tensor.float_data());
  else if (element.isF64())
    pack(tensor.double_data());
  else if (element.isSignlessInteger(64))
    pack(tensor.int64_data());
  else if (element.isUnsignedInteger(64) || element.isUnsignedInteger(32))
    pack(tensor.uint64_data());
  else
    pack(tensor.int32_data());
  return bytes;
}

Expected<ElementsAttr> importTensor(const Tensor &tensor, StringRef modelPath,
                                    MLIRContext *context) {
  auto shape = llvm::to_vector_of<int64_t>(tensor.dims());
  if (llvm::any_of(shape, [](int64_t size) { return size < 0; }) || !dfg::isWithinLimits(shape))
    return makeError("a tensor needs a shape of at most 32 dimensions and 2^40 elements");
  Type element = ops::onnx::getElementType(tensor.data_type(), context);
  auto type = RankedTensorType::get(shape, element);
  if (!dfg::isElementType(element))
    return ElementsAttr(
        DenseStringElementsAttr::get(type.clone(ArrayRef<int64_t>()), StringRef("")));

  int64_t size = type.getNumElements() * dfg::getByteWidth(element);
  std::unique_ptr<llvm::MemoryBuffer> external;
  if (tensor.data_location() == 1)
    if (Error error = readExternal(tensor, size, modelPath).moveInto(external))
      return error;
  std::string listed = packListed(tensor, element);
  StringRef bytes = external ? external->getBuffer() : listed.empty() ? tensor.raw_data() : listed;
  if (std::ssize(bytes) != size)
    return makeError("expected " + Twine(size) + " bytes for " + dfg::getTypeName(element) + " " +
                     toString(toShape(shape)) + ", got " + Twine(bytes.size()));
  Array array(type);
  llvm::copy(bytes, array.data());
  for (int64_t i = 0; element.isInteger(1) && i < array.size(); ++i)
    array.setInt(i, bytes[i] != 0 ? 1 : 0);
  return array.toAttribute();
}

} // namespace headrace::onnx
