#ifndef HEADRACE_DIALECT_DFG_IR_DEVICENAME_H
#define HEADRACE_DIALECT_DFG_IR_DEVICENAME_H

#include "headrace/Support/LLVM.h"

#include <compare>

namespace headrace::dfg {

/// On a placed module: the names of the devices that its nodes are on.
inline constexpr StringLiteral kDevicesAttr = "dfg.devices";
/// On a placed module: a dictionary from each variable's name to its device.
inline constexpr StringLiteral kVariableDevicesAttr = "dfg.variable_devices";
/// Among the attributes of a function's own node for an outer variable: that variable's device.
inline constexpr StringLiteral kHomeAttr = "_variable_device";
/// On a function that `dfg-partition` has made: its device.
inline constexpr StringLiteral kDeviceAttr = "dfg.device";

/// A name like "/job:worker/task:1/device:GPU:0" or "/cpu:0". The job and the replica do not count.
struct DeviceName {
  /// Nothing if the text is no such name.
  static std::optional<DeviceName> parse(StringRef text);

  /// Like "/task:0/device:GPU:0". What is open counts as task 0, the CPU and index 0.
  std::string str() const;
  /// As TensorFlow's sessions list it.
  std::string getFullName() const { return "/job:localhost/replica:0" + str(); }
  bool isGpu() const { return type == "GPU"; }
  /// The first of the devices that share this one's memory.
  DeviceName getMemory() const { return {task.value_or(0), type, isGpu() ? index : 0}; }
  auto operator<=>(const DeviceName &) const = default;

  std::optional<int64_t> task;
  /// In capitals, or empty.
  std::string type;
  std::optional<int64_t> index;
};

} // namespace headrace::dfg

#endif
