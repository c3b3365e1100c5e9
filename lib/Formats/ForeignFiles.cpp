#include "headrace/Formats/ForeignFiles.h"

#include "TensorFlow/Bundle.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

namespace headrace {

static constexpr StringLiteral
    kFromKeras = "load it in Keras, and write a SavedModel with model.export(FOLDER)",
    kFromPyTorch = "load it in PyTorch, and write an ONNX file with torch.onnx.export",
    kFromWeights = "load them into their model, and export that as an ONNX file or a SavedModel",
    kFromSource = "give the SavedModel or ONNX file that it was converted from",
    kUnpack = "unpack it, and give the model inside",
    kAsInput = "give the model first, and each array as --input NAME=FILE.npy",
    kWithGraph = "give the graph as the model, and the checkpoint with --checkpoint";

namespace {
struct Magic {
  size_t offset;
  StringLiteral bytes;
  ForeignFile file;
};
} // namespace

static constexpr Magic kMagics[] = {
    {0, "version https://git-lfs", {"a Git LFS pointer", "fetch the file with 'git lfs pull'"}},
    {0, "\x89HDF", {"a Keras HDF5 file", kFromKeras}},
    {4, "TFL3", {"a TensorFlow Lite (TFLite) model", kFromSource}},
    {4, "ORTM", {"a model in ONNX Runtime's own format", kFromSource}},
    {4, "ET12", {"a PyTorch ExecuTorch program", kFromPyTorch}},
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", {"a PyTorch file", kFromPyTorch}},
    {0, "GGUF", {"a GGUF file of weights", kFromWeights}},
    {0, "\x93NUMPY", {"a NumPy array", kAsInput}},
    {0, "\x1f\x8b", {"a gzip archive", kUnpack}},
    {0, "BZh", {"a bzip2 archive", kUnpack}},
    {1, "7zXZ", {"an xz archive", kUnpack}},
    {0, "\x28\xb5\x2f\xfd", {"a Zstandard archive", kUnpack}},
    {0, "7z\xbc\xaf", {"a 7-Zip archive", kUnpack}},
    {0, "Rar!", {"a RAR archive", kUnpack}},
    {257, "ustar", {"a tar archive", kUnpack}},
    {0,
     "\177ELF",
     {"compiled code", "give the model that it was compiled from, or to headrace-run a library "
                       "whose name ends in .so"}},
    {0, "!<arch>", {"an archive of compiled code", "give the model that it was compiled from"}},
    {0, "\x89PNG", {"a PNG image", kAsInput}},
    {0, "\xff\xd8\xff", {"a JPEG image", kAsInput}},
    {0, "\xff\xfe", {"UTF-16 text", "save it as UTF-8"}},
    {0, "\xfe\xff", {"UTF-16 text", "save it as UTF-8"}},
    {0, "ML\xefR", {"MLIR bytecode", "give it a name that ends in .mlir"}},
    {21, "\x1a\015brain.Event", {"a TensorBoard log", "give the model's graph or SavedModel"}},
    {0,
     "model_checkpoint_path",
     {"a list of TensorFlow checkpoints", "give a checkpoint's .meta file, or a SavedModel"}},
};

/// A zip file has the name of its first member near its start, and of all of them at its end.
static ForeignFile recognizeZip(StringRef contents) {
  constexpr size_t kStartBytes = 256, kEndBytes = 1 << 20;
  auto mentions = [&](StringRef name) {
    return contents.take_front(kStartBytes).contains(name) ||
           contents.take_back(kEndBytes).contains(name);
  };
  if (mentions("saved_model.pb") || mentions(".onnx"))
    return {"a zip archive", kUnpack};
  if (mentions("/data.pkl") || mentions("serialized_exported_program") ||
      mentions("/archive_format"))
    return {"a PyTorch file", kFromPyTorch};
  if (mentions("model.weights.") || (mentions("config.json") && mentions("keras_version")))
    return {"a Keras model", kFromKeras};
  if (contents.take_front(kStartBytes).contains(".npy"))
    return {"an .npz archive of NumPy arrays", kAsInput};
  return {"a zip archive", kUnpack};
}

std::optional<ForeignFile> recognizeContents(StringRef contents) {
  if (contents.starts_with("PK\x03\x04"))
    return recognizeZip(contents);
  for (const Magic &magic : kMagics)
    if (contents.substr(magic.offset).starts_with(magic.bytes))
      return magic.file;
  if (tf::isTable(contents))
    return ForeignFile{"a TensorFlow checkpoint, which has values but no graph", kWithGraph};
  if (contents.substr(5).starts_with(StringRef("\0\0\0{\"", 5)))
    return ForeignFile{"a safetensors file of weights", kFromWeights};
  if (contents.size() > 2 && contents[0] == '\x80' && contents[1] >= 2 && contents[1] <= 5 &&
      contents.ends_with("."))
    return ForeignFile{"a Python pickle",
                       "load it in Python, and export the model as an ONNX file or a SavedModel"};

  StringRef text = contents.take_front(4096);
  text.consume_front("\xef\xbb\xbf");
  text = text.ltrim();
  if (text.starts_with("{"))
    return text.contains("\"class_name\"")
               ? ForeignFile{"a Keras model's JSON description", kFromKeras}
               : ForeignFile{"JSON", "give a SavedModel, a GraphDef or an ONNX file"};
  if (text.starts_with("<"))
    return text.contains("<net ") ? ForeignFile{"an OpenVINO model", kFromSource}
                                  : ForeignFile{"a web page", "download the raw file instead"};
  return std::nullopt;
}

static bool describesSavedModel(StringRef name) {
  return name == "fingerprint.pb" || name == "keras_metadata.pb";
}

static std::string explainFolder(StringRef folder) {
  std::vector<std::string> models, indexes;
  std::error_code code;
  for (llvm::sys::fs::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code)) {
    StringRef path = entry->path(), name = llvm::sys::path::filename(path),
              extension = llvm::sys::path::extension(name);
    if ((llvm::is_contained({".pb", ".pbtxt", ".onnx", ".meta"}, extension) &&
         !describesSavedModel(name)) ||
        llvm::sys::fs::exists(path + "/saved_model.pb") ||
        llvm::sys::fs::exists(path + "/saved_model.pbtxt"))
      models.push_back(path.str());
    else if (extension == ".index")
      indexes.push_back(path.str());
  }
  std::string lack = "is not a SavedModel, since it has no saved_model.pb or saved_model.pbtxt";
  if (!indexes.empty())
    lack = "holds checkpoints, and " + lack;
  // Of numbered versions or steps, the last.
  auto best = llvm::max_element(
      models, [](StringRef lhs, StringRef rhs) { return lhs.compare_numeric(rhs) < 0; });
  if (best != models.end())
    return "the folder " + lack + "; give a model in it, such as '" + *best + "'";
  if (!indexes.empty())
    return "the folder " + lack + "; " + kWithGraph.str();
  if (llvm::sys::fs::exists(folder + "/model.weights.h5"))
    return "the folder is a Keras model; " + kFromKeras.str();
  for (StringRef name : {"/model.safetensors", "/pytorch_model.bin"})
    if (llvm::sys::fs::exists(folder + name))
      return "the folder holds PyTorch weights; " + kFromWeights.str();
  return "the folder " + lack;
}

std::optional<std::string> explainPath(StringRef path) {
  if (llvm::sys::fs::is_directory(path))
    return explainFolder(path);
  StringRef name = llvm::sys::path::filename(path);
  bool exists = llvm::sys::fs::exists(path);
  if (exists && describesSavedModel(name))
    return "the file only describes a SavedModel; give its folder";

  static const llvm::Regex part(R"(\.(index|data-[0-9]{5}-of-[0-9]{5})$)");
  StringRef prefix = exists && part.match(name) ? path.rsplit('.').first : path;
  if (prefix == path && (exists || !llvm::sys::fs::exists(path + ".index")))
    return std::nullopt;
  std::string lack = "this is a TensorFlow checkpoint, which has values but no graph; ";
  StringRef above = llvm::sys::path::parent_path(llvm::sys::path::parent_path(prefix));
  if (llvm::sys::fs::exists(prefix + ".meta"))
    return lack + "give '" + prefix.str() + ".meta'";
  if (prefix.ends_with("variables/variables"))
    return lack + "give the SavedModel's folder, '" + (above.empty() ? "." : above.str()) + "'";
  return lack + kWithGraph.str();
}

} // namespace headrace
