#include "Conversions.h"
#include "headrace/Formats/Checkpoint.h"
#include "headrace/Formats/EventFile.h"
#include "headrace/Formats/SavedModel.h"

#include <nanobind/stl/tuple.h>

namespace headrace::python {

using graph::Status;

/// Gives a failure the class that TensorFlow would: NotFound for a missing file, or else `status`.
static Error classify(Error error, Status status) {
  return llvm::handleErrors(std::move(error), [&](const llvm::ErrorInfoBase &failure) {
    bool isMissing = failure.convertToErrorCode() == std::errc::no_such_file_or_directory;
    return graph::makeError(isMissing ? Status::NotFound : status, failure.message());
  });
}

template <typename T>
static T unwrapAs(Status status, Expected<T> value) {
  check(classify(value.takeError(), status));
  return std::move(*value);
}

namespace {

struct TypeContext : MLIRContext {
  TypeContext() : MLIRContext(Threading::DISABLED) { loadDialect<dfg::DfgDialect>(); }
};

struct OpenCheckpoint {
  explicit OpenCheckpoint(const std::string &path)
      : checkpoint(unwrapAs(Status::DataLoss, Checkpoint::open(path, &context))),
        keys(checkpoint.getKeys()) {}

  Status blame(const std::string &key) const {
    return std::ranges::binary_search(keys, key) ? Status::DataLoss : Status::NotFound;
  }

  TypeContext context;
  Checkpoint checkpoint;
  std::vector<std::string> keys;
};

} // namespace

static void writeTensors(const std::string &prefix, nb::handle tensors, nb::handle companions) {
  TypeContext context;
  std::vector<std::pair<std::string, Array>> arrays;
  std::vector<std::pair<std::string, std::string>> strings;
  for (nb::handle item : tensors) {
    auto [key, type, value] = nb::cast<std::tuple<std::string, std::string, nb::object>>(item);
    if (nb::bytes text; nb::try_cast(value, text))
      strings.emplace_back(key, std::string(text.c_str(), text.size()));
    else
      arrays.emplace_back(key, toArray(type, value, &context));
  }
  std::vector<std::pair<std::string, std::string>> files;
  for (nb::handle item : companions) {
    auto [path, contents] = nb::cast<std::tuple<std::string, nb::bytes>>(item);
    files.emplace_back(path, std::string(contents.c_str(), contents.size()));
  }
  check(classify(writeCheckpoint(prefix, arrays, strings, files), Status::FileSystem));
}

static void bindCheckpoints(nb::module_ &module) {
  nb::class_<OpenCheckpoint>(module, "Checkpoint")
      .def(nb::init<const std::string &>())
      .def("keys", [](const OpenCheckpoint &open) { return open.keys; })
      .def("describe",
           [](const OpenCheckpoint &open, const std::string &key) {
             RankedTensorType type = unwrapAs(open.blame(key), open.checkpoint.getType(key));
             return nb::make_tuple(dfg::getTypeName(type.getElementType()),
                                   fromSizes(type.getShape()));
           })
      .def("read_string",
           [](const OpenCheckpoint &open, const std::string &key) {
             return toPythonBytes(unwrapAs(open.blame(key), open.checkpoint.readString(key)));
           })
      .def("read", [](const OpenCheckpoint &open, const std::string &key, const std::string &part) {
        return fromArray(unwrapAs(open.blame(key), open.checkpoint.read(key, part)));
      });
  module.def("write_checkpoint", writeTensors);
  module.def("read_meta_graph", [](const std::string &path) {
    return toPythonBytes(unwrapAs(Status::FileSystem, readMetaGraph(path)));
  });
}

static void bindEvents(nb::module_ &module) {
  nb::class_<EventWriter>(module, "EventWriter")
      .def(nb::new_([](const std::string &folder, const std::string &suffix) {
        return unwrapAs(Status::FileSystem, EventWriter::create(folder, suffix));
      }))
      .def("add", [](EventWriter &writer, const nb::bytes &event) {
        check(classify(writer.add({event.c_str(), event.size()}), Status::FileSystem));
      });
  nb::class_<EventReader>(module, "EventReader")
      .def(nb::new_([](const std::string &path) {
        return unwrapAs(Status::FileSystem, EventReader::open(path));
      }))
      .def("next", [](EventReader &reader) -> nb::object {
        std::optional<StringRef> event = unwrapAs(Status::DataLoss, reader.next());
        return event ? nb::object(toPythonBytes(*event)) : nb::none();
      });
  module.def("encode_scalar", [](const std::string &tag, float value) {
    return toPythonBytes(encodeScalarSummary(tag, value));
  });
  module.def("encode_histogram", [](const std::string &tag, nb::handle values) {
    nb::object dense = toDenseArray(values, getDtype("float64"));
    ArrayRef numbers(static_cast<const double *>(getBuffer(dense).data),
                     getBytes(dense).size() / sizeof(double));
    return toPythonBytes(unwrapAs(Status::WrongValue, encodeHistogramSummary(tag, numbers)));
  });
}

void bindFiles(nb::module_ &module) {
  bindCheckpoints(module);
  bindEvents(module);
}

} // namespace headrace::python
