#ifndef HEADRACE_LIB_DRIVER_INSPECTION_SAVEDSTAGES_H
#define HEADRACE_LIB_DRIVER_INSPECTION_SAVEDSTAGES_H

#include "headrace/Driver/Observer.h"

namespace headrace {

/// Writes the IR after each step to a numbered file, without the weights.
class SavedStages final : public CompileObserver {
public:
  static Expected<std::unique_ptr<SavedStages>> create(StringRef folder);
  explicit SavedStages(StringRef folder) : folder(folder) {}

  void finishStep(StringRef name, ModuleOp module) override;
  void noteCode(StringRef name, function_ref<void(raw_ostream &)> print) override;
  /// The first write that failed.
  Error takeError() { return problem ? std::move(*problem) : Error::success(); }

private:
  std::string folder;
  size_t count = 0;
  std::optional<Error> problem;
};

} // namespace headrace

#endif
