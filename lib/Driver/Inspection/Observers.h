#ifndef HEADRACE_LIB_DRIVER_INSPECTION_OBSERVERS_H
#define HEADRACE_LIB_DRIVER_INSPECTION_OBSERVERS_H

#include "headrace/Driver/Observer.h"
#include "mlir/Pass/PassInstrumentation.h"

namespace headrace {

/// Passes each event on to several observers.
class Observers final : public CompileObserver {
public:
  explicit Observers(ArrayRef<CompileObserver *> members) : members(members) {}

  void beginStep(StringRef name) override { tell(&CompileObserver::beginStep, name); }
  void finishStep(StringRef name, ModuleOp module) override {
    tell(&CompileObserver::finishStep, name, module);
  }
  void noteProgress(size_t done, size_t total) override {
    tell(&CompileObserver::noteProgress, done, total);
  }
  void beginVariant(StringRef processor) override {
    tell(&CompileObserver::beginVariant, processor);
  }
  void noteCode(StringRef name, function_ref<void(raw_ostream &)> print) override {
    tell(&CompileObserver::noteCode, name, print);
  }

private:
  void tell(auto event, auto... arguments) {
    for (CompileObserver *member : members)
      (member->*event)(arguments...);
  }

  ArrayRef<CompileObserver *> members;
};

/// Makes a step of each pass. The adaptors that run passes on functions have no argument.
struct PassSteps final : PassInstrumentation {
  PassSteps(ModuleOp module, CompileObserver &observer) : module(module), observer(observer) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (!pass->getArgument().empty())
      observer.beginStep(pass->getArgument());
  }
  void runAfterPass(Pass *pass, Operation *) override {
    if (!pass->getArgument().empty())
      observer.finishStep(pass->getArgument(), module);
  }

  ModuleOp module;
  CompileObserver &observer;
};

} // namespace headrace

#endif
