#include "PythonHost.h"

#include "headrace/Driver/Timeline.h"

namespace headrace::python {

/// It is under Python's lock, and never destroyed, since it may hold a Python object.
static std::shared_ptr<Timeline> &getActiveTimeline() {
  static auto *active = new std::shared_ptr<Timeline>;
  return *active;
}

PythonHost::PythonHost(nb::handle callback) : callback(callback), timeline(getActiveTimeline()) {}

void PythonHost::unlocked(function_ref<void()> work) {
  nb::gil_scoped_release release;
  work();
}

MutableArrayRef<char> PythonHost::makeOutput(size_t position, StringRef elementType,
                                             ArrayRef<int64_t> shape) {
  outputs.resize(std::max(outputs.size(), position + 1));
  if (outputGpu) {
    outputs[position] = DeviceArray::create(*outputGpu, elementType, shape);
    return outputs[position] ? nb::cast<DeviceArray &>(outputs[position]).getBytes()
                             : MutableArrayRef<char>();
  }
  outputs[position] = makeArray(getDtype(elementType), shape);
  if (outputs[position])
    return getBytes(outputs[position]);
  PyErr_Clear();
  return {};
}

bool PythonHost::guard(function_ref<void()> work) {
  nb::gil_scoped_acquire acquire;
  try {
    work();
    return true;
  } catch (const std::exception &) {
    failure = failure ? failure : std::current_exception();
    return false;
  }
}

void PythonHost::check(Error error) {
  if (failure) {
    llvm::consumeError(std::move(error));
    std::rethrow_exception(failure);
  }
  python::check(std::move(error));
}

bool PythonHost::isInterrupted() {
  return !guard([] {
    if (PyErr_CheckSignals() != 0)
      throw nb::python_error();
  });
}

bool PythonHost::call(StringRef token, ArrayRef<headrace_tensor> inputs,
                      MutableArrayRef<headrace_tensor> results) {
  return guard([&] { callPython(token, inputs, results); });
}

void PythonHost::callPython(StringRef token, ArrayRef<headrace_tensor> inputs,
                            MutableArrayRef<headrace_tensor> results) {
  nb::list arguments, ranks;
  for (const headrace_tensor &input : inputs) {
    nb::object array = makeArray(getDtype(input.element_type), ArrayRef(input.shape, input.rank));
    if (!array)
      throw nb::python_error();
    std::copy_n(static_cast<const char *>(input.data), getBytes(array).size(),
                getBytes(array).data());
    arguments.append(toScalarIfPossible(std::move(array)));
  }
  for (const headrace_tensor &result : results)
    ranks.append(result.rank);
  nb::object returned = callback(toPython(token), arguments, ranks);
  SmallVector<nb::object, 0> &own = lent[std::this_thread::get_id()];
  own.clear();
  for (auto [i, result] : llvm::enumerate(results)) {
    graph::Buffer buffer =
        getBuffer(own.emplace_back(toDenseArray(returned[i], getDtype(result.element_type))));
    if (std::ssize(buffer.shape) != result.rank)
      throw std::runtime_error("a callback's result has the wrong rank");
    result.shape = buffer.shape.data();
    result.data = buffer.data;
  }
}

void PythonHost::log(StringRef text) {
  guard([&] { nb::module_::import_("sys").attr("stderr").attr("write")(toPython(text)); });
}

void bindTimeline(nb::module_ &module) {
  nb::class_<Timeline>(module, "Timeline").def(nb::init<>()).def("to_json", &Timeline::toJson);
  module.def(
      "set_timeline",
      [](std::shared_ptr<Timeline> next) { return std::exchange(getActiveTimeline(), next); },
      nb::arg().none());
  module.def("record_callback", [](const std::string &name, nb::handle function) {
    std::shared_ptr<Timeline> timeline = getActiveTimeline();
    Timeline::Clock::time_point start = Timeline::Clock::now();
    nb::object result = function();
    if (timeline)
      timeline->add(dfg::DeviceName().str(), "callback", name, start);
    return result;
  });
}

} // namespace headrace::python
