#include "headrace/Dialect/DFG/IR/DeviceName.h"

#include "llvm/Support/FormatVariadic.h"

namespace headrace::dfg {

static bool parseNumber(StringRef text, std::optional<int64_t> &number) {
  if (text.empty() || text == "*")
    return true;
  return !text.getAsInteger(10, number.emplace()) && *number >= 0;
}

std::optional<DeviceName> DeviceName::parse(StringRef text) {
  DeviceName name;
  for (StringRef part : llvm::split(text, '/')) {
    bool isDevice = part.consume_front("device:");
    auto [key, value] = part.split(':');
    if (isDevice || key.equals_insensitive("cpu") || key.equals_insensitive("gpu")) {
      name.type = key == "*" ? "" : key.upper();
      if (!parseNumber(value, name.index))
        return std::nullopt;
    } else if (key == "task" ? !parseNumber(value, name.task)
                             : !part.empty() && key != "job" && key != "replica") {
      return std::nullopt;
    }
  }
  return name;
}

std::string DeviceName::str() const {
  return llvm::formatv("/task:{0}/device:{1}:{2}", task.value_or(0), type.empty() ? "CPU" : type,
                       index.value_or(0));
}

} // namespace headrace::dfg
