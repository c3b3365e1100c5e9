#ifndef HEADRACE_LIB_DRIVER_INSPECTION_REPORT_H
#define HEADRACE_LIB_DRIVER_INSPECTION_REPORT_H

#include "Plan.h"
#include "headrace/Driver/Compiler.h"
#include "headrace/Driver/Observer.h"
#include "headrace/Formats/Drawing.h"

#include <chrono>
#include <map>
#include <set>

namespace headrace {

/// Gathers what `--report` shows. Of several processors, it follows the first.
class Report final : public CompileObserver {
public:
  /// The ops of a module, by describeOp.
  using Census = std::map<std::string, int64_t>;

  struct Step {
    std::string name;
    double seconds = 0;
    /// Nothing if the step leaves no module.
    std::optional<Census> ops;
    /// The source nodes of which it removed the last trace.
    std::vector<std::string> removedNodes;
  };

  struct Entry {
    Drawing kernels;
    Plan plan;
  };

  void beginStep(StringRef name) override;
  void finishStep(StringRef name, ModuleOp module) override;
  void beginVariant(StringRef name) override;
  /// Ends the last step.
  void finish() { beginStep(""); }

  std::vector<Step> steps;
  /// The pruned graphs and their functions.
  std::vector<Drawing> sources;
  std::vector<Entry> entries;
  SmallVector<std::string> processors;

private:
  void stopClock();

  std::optional<std::chrono::steady_clock::time_point> started;
  std::set<std::string> nodes;
};

/// One page of HTML that needs no other file.
void writeReport(const Report &report, StringRef model, StringRef triple, const Compiled &compiled,
                 raw_ostream &out);

} // namespace headrace

#endif
