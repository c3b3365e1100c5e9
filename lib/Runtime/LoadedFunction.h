#ifndef HEADRACE_LIB_RUNTIME_LOADEDFUNCTION_H
#define HEADRACE_LIB_RUNTIME_LOADEDFUNCTION_H

namespace headrace::runtime {

/// A function of a library that was opened at run time, which returns zero on success. `Find` gives
/// its address and `Check` takes its result. Each throws that library's own Refusal.
template <void *(*Find)(void *library, const char *name),
          void (*Check)(const char *name, int result), typename... Parameters>
class LoadedFunction {
public:
  LoadedFunction(void *library, const char *name)
      : name(name), address(reinterpret_cast<int (*)(Parameters...)>(Find(library, name))) {}

  void operator()(Parameters... arguments) const { Check(name, address(arguments...)); }
  int tryCall(Parameters... arguments) const { return address(arguments...); }

private:
  const char *name;
  int (*address)(Parameters...);
};

} // namespace headrace::runtime

#endif
