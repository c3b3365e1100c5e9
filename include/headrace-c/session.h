// C++17 owners for the handles of runtime.h. A failure throws headrace::capi::Error.
#ifndef HEADRACE_C_SESSION_H
#define HEADRACE_C_SESSION_H

#include "headrace-c/runtime.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace headrace::capi {

class Error : public std::runtime_error {
public:
  Error(int status, const char *message) : std::runtime_error(message), status(status) {}
  int status;
};

/// For a function of the runtime.
inline void check(headrace_status status) {
  if (status != HEADRACE_OK)
    throw Error(status, headrace_last_error());
}

/// For a function of `model`.
inline void check(const headrace_model &model, int status) {
  if (status != HEADRACE_OK)
    throw Error(status,
                status == HEADRACE_DEVICE_ERROR ? headrace_last_error() : model.error(status));
}

/// A thread pool and an allocator.
class Context {
public:
  /// Zero means a thread for each processor.
  explicit Context(int threads = 0) {
    headrace_context *created = nullptr;
    check(headrace_context_create(threads, &created));
    handle.reset(created, headrace_context_destroy);
  }

  static Context forCuda(int gpu = 0, int threads = 1) {
    headrace_context *created = nullptr;
    check(headrace_context_create_cuda(gpu, threads, &created));
    return Context(*created);
  }

  const headrace_context *get() const { return handle.get(); }

private:
  friend class Session;
  explicit Context(headrace_context &created) : handle(&created, headrace_context_destroy) {}

  std::shared_ptr<headrace_context> handle;
};

/// The values of a model's variables. It keeps its context alive.
class Session {
public:
  explicit Session(const headrace_model &model, const Context &context = Context(1))
      : base(context.handle) {
    headrace_session *created = nullptr;
    check(headrace_session_create(&model, base.get(), &created));
    handle.reset(created);
  }

  headrace_session *get() const { return handle.get(); }
  /// The first argument of the model's functions.
  const headrace_context *context() const { return headrace_session_context(get()); }

  void add(const headrace_model &model) { check(headrace_session_add_model(get(), &model)); }
  void reset() { check(headrace_session_reset(get())); }

  std::vector<const headrace_variable_info *> variables() const {
    std::vector<const headrace_variable_info *> all;
    for (int64_t i = 0; i < headrace_session_variable_count(get()); ++i)
      all.push_back(headrace_session_variable(get(), i));
    return all;
  }

  /// `T` is the type that the generated header uses for the variable's elements.
  template <typename T>
  std::vector<T> read(const std::string &name) const {
    std::vector<T> values(static_cast<size_t>(find<T>(name).byte_size) / sizeof(T));
    check(headrace_session_read(get(), name.c_str(), values.data(), values.size() * sizeof(T)));
    return values;
  }

  template <typename T>
  void set(const std::string &name, const std::vector<T> &values) {
    check(
        headrace_session_set(get(), find<T>(name).name, values.data(), values.size() * sizeof(T)));
  }

private:
  template <typename T>
  const headrace_variable_info &find(const std::string &name) const {
    const headrace_variable_info *info = headrace_session_find(get(), name.c_str());
    check(info ? HEADRACE_OK : HEADRACE_INVALID_ARGUMENT);
    std::string stored = info->element_type;
    if (stored == "bool" || stored == "float16" || stored == "bfloat16")
      stored = stored == "bool" ? "uint8" : "uint16";
    std::string kind = std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint";
    if (stored != kind + std::to_string(8 * sizeof(T)))
      throw Error(HEADRACE_INVALID_ARGUMENT,
                  ("variable '" + name + "' holds " + info->element_type).c_str());
    return *info;
  }

  struct Destroy {
    void operator()(headrace_session *session) const { headrace_session_destroy(session); }
  };

  std::shared_ptr<headrace_context> base;
  std::unique_ptr<headrace_session, Destroy> handle;
};

} // namespace headrace::capi

#endif
