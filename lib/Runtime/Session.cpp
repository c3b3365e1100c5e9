#include "Failure.h"
#include "Variable.h"
#include "headrace-c/runtime.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace headrace::runtime {
namespace {

using Declarations = std::span<const headrace_variable_info *const>;

/// The variables of each model, which runs find without a lock while other models come and go.
/// A model is known by the address of its declarations, because a linker may copy its descriptor.
class Bindings {
public:
  struct Binding {
    std::atomic<const void *> key = nullptr;
    std::vector<Variable *> members;
    std::vector<headrace_variable *> table;
    Binding *next = nullptr;
  };

  Binding *find(const void *key) { return findInChain(getChain(key), key); }

  /// Callers take turns. A binding stays in its chain for good, and is reused once it has no key.
  void add(const void *key, std::vector<Variable *> members, bool isForDevice) {
    std::atomic<Binding *> &chain = getChain(key);
    Binding *binding = findInChain(chain, nullptr);
    if (!binding) {
      binding = &all.emplace_back();
      binding->next = chain;
      chain = binding;
    }
    binding->members = std::move(members);
    binding->table.clear();
    for (Variable *member : binding->members)
      binding->table.push_back(isForDevice ? &member->onDevice : &member->onHost);
    binding->key = key;
  }

private:
  static constexpr unsigned kChainBits = 9;

  static Binding *findInChain(Binding *binding, const void *key) {
    while (binding && binding->key != key)
      binding = binding->next;
    return binding;
  }

  std::atomic<Binding *> &getChain(const void *key) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    return chains[reinterpret_cast<uintptr_t>(key) * kGoldenRatio >> (64 - kChainBits)];
  }

  std::array<std::atomic<Binding *>, 1U << kChainBits> chains{};
  std::deque<Binding> all;
};

} // namespace
} // namespace headrace::runtime

using namespace headrace::runtime;

struct headrace_session {
  static headrace_session &of(const headrace_context *context) {
    return *static_cast<headrace_session *>(context->session);
  }

  void connect(const headrace_context *base) {
    if (!base) {
      headrace_context *created = nullptr;
      if (headrace_context_create(1, &created) != HEADRACE_OK)
        throw std::bad_alloc();
      ownBase.reset(created);
      base = created;
    }
    if (base->size < offsetof(headrace_context, device) || base->abi_version < 1)
      throw Refusal{HEADRACE_INVALID_CONTEXT, "the context's size or abi_version is not valid"};
    std::memcpy(&context, base, std::min<size_t>(base->size, sizeof context));
    context.size = sizeof context;
    context.session = this;
    context.variables = [](const headrace_context *self,
                           const headrace_model *model) -> headrace_variable *const * {
      Bindings::Binding *binding = of(self).bindings.find(model->variables);
      if (binding && of(self).usesDevice &&
          of(self).gather(*binding, getProgram(model) ? self : nullptr) != HEADRACE_OK)
        return nullptr;
      return binding ? binding->table.data() : nullptr;
    };
    context.next_random_run = [](const headrace_context *self) {
      return of(self).randomRuns.fetch_add(1, std::memory_order_relaxed);
    };
  }

  /// Brings the variables to the GPU of `deviceContext`, or to the host if that is null.
  headrace_status gather(const Bindings::Binding &binding,
                         const headrace_context *deviceContext) const {
    return attempt([&] {
      std::scoped_lock lock(mutex);
      Gpu *place = deviceContext ? &Gpu::of(deviceContext) : nullptr;
      for (Variable *member : binding.members)
        member->moveTo(place);
    });
  }

  Variable &get(const char *name) const {
    require(name != nullptr, "the name is null");
    auto found = byName.find(name);
    if (found == byName.end())
      throw Refusal{HEADRACE_INVALID_ARGUMENT,
                    "the session has no variable '" + std::string(name) + "'"};
    return *found->second;
  }

  Variable &findOrCreate(const headrace_variable_info &info) {
    require(info.name && info.element_type && info.rank >= 0 && (info.shape || info.rank == 0) &&
                info.byte_size >= 0,
            "a variable needs a name, an element type, a shape and a size");
    if (!byName.contains(info.name)) {
      Variable &created = variables.emplace_back(info);
      return *(byName[created.name] = &created);
    }
    Variable &known = get(info.name);
    if (describe(known.info) != describe(info) || known.info.byte_size != info.byte_size)
      throw Refusal{HEADRACE_INVALID_ARGUMENT, "variable '" + known.name + "' is " +
                                                   describe(known.info) + " in the session, not " +
                                                   describe(info)};
    return known;
  }

  /// Adds all the variables, or none.
  std::vector<Variable *> declare(Declarations declarations) {
    std::vector<Variable *> table;
    size_t earlier = variables.size();
    try {
      for (const headrace_variable_info *info : declarations)
        table.push_back(&findOrCreate(*info));
    } catch (...) {
      for (; variables.size() > earlier; variables.pop_back())
        byName.erase(variables.back().name);
      throw;
    }
    offerInitialValues(declarations);
    return table;
  }

  void offerInitialValues(Declarations declarations) const {
    for (const headrace_variable_info *info : declarations)
      get(info->name).offer(info->initial_value);
  }

  void add(const headrace_model *model) {
    require(model != nullptr, "the model is null");
    if (model->abi_version > HEADRACE_ABI_VERSION)
      throw Refusal{HEADRACE_INVALID_ARGUMENT, "the model has ABI version " +
                                                   std::to_string(model->abi_version) +
                                                   ", and this runtime supports versions up to " +
                                                   std::to_string(HEADRACE_ABI_VERSION)};
    if (model->variable_count == 0 || bindings.find(model->variables))
      return;
    Declarations declarations(model->variables, model->variable_count);
    usesDevice = usesDevice || getProgram(model);
    bindings.add(model->variables, declare(declarations), getProgram(model) != nullptr);
    models.push_back(declarations);
  }

  headrace_context context{};
  std::unique_ptr<headrace_context, void (*)(headrace_context *)> ownBase{nullptr,
                                                                          headrace_context_destroy};
  std::atomic<uint64_t> randomRuns = 0;
  std::atomic<bool> usesDevice = false;
  Bindings bindings;

  mutable std::mutex mutex;
  std::deque<Variable> variables;
  std::unordered_map<std::string_view, Variable *> byName;
  std::vector<Declarations> models;
};

template <typename Body>
static headrace_status attempt(const headrace_session *session, const Body &body) {
  return attempt([&] {
    require(session != nullptr, "the session is null");
    std::scoped_lock lock(session->mutex);
    body();
  });
}

headrace_status headrace_session_create(const headrace_model *model, const headrace_context *base,
                                        headrace_session **out_session) {
  return attempt([&] {
    require(out_session != nullptr, "out_session is null");
    *out_session = nullptr;
    auto session = std::make_unique<headrace_session>();
    session->connect(base);
    if (model)
      session->add(model);
    *out_session = session.release();
  });
}

void headrace_session_destroy(headrace_session *session) { delete session; }

const headrace_context *headrace_session_context(const headrace_session *session) {
  return session ? &session->context : nullptr;
}

headrace_status headrace_session_add_model(headrace_session *session, const headrace_model *model) {
  return attempt(session, [&] { session->add(model); });
}

headrace_status headrace_session_remove_model(headrace_session *session,
                                              const headrace_model *model) {
  return attempt(session, [&] {
    require(model != nullptr, "the model is null");
    if (model->variable_count == 0)
      return;
    Bindings::Binding *binding = session->bindings.find(model->variables);
    require(binding != nullptr, "the model is not in the session");
    binding->key = nullptr;
    std::erase_if(session->models,
                  [&](Declarations added) { return added.data() == model->variables; });
  });
}

headrace_status headrace_session_add_variable(headrace_session *session,
                                              const headrace_variable_info *info) {
  return attempt(session, [&] {
    require(info != nullptr, "the description is null");
    session->declare({&info, 1});
  });
}

int64_t headrace_session_variable_count(const headrace_session *session) {
  int64_t count = 0;
  attempt(session, [&] { count = std::ssize(session->variables); });
  return count;
}

const headrace_variable_info *headrace_session_variable(const headrace_session *session,
                                                        int64_t index) {
  const headrace_variable_info *info = nullptr;
  attempt(session, [&] {
    require(index >= 0 && index < std::ssize(session->variables), "the index is out of range");
    info = &session->variables[index].info;
  });
  return info;
}

const headrace_variable_info *headrace_session_find(const headrace_session *session,
                                                    const char *name) {
  const headrace_variable_info *info = nullptr;
  attempt(session, [&] { info = &session->get(name).info; });
  return info;
}

headrace_status headrace_session_read(const headrace_session *session, const char *name,
                                      void *buffer, size_t bytes) {
  return attempt(session, [&] {
    const Variable &variable = session->get(name);
    variable.checkBuffer(buffer, bytes);
    variable.read(buffer);
  });
}

headrace_status headrace_session_set(headrace_session *session, const char *name, const void *value,
                                     size_t bytes) {
  return attempt(session, [&] {
    Variable &variable = session->get(name);
    variable.checkBuffer(value, bytes);
    variable.set(value);
  });
}

headrace_status headrace_session_reset(headrace_session *session) {
  return attempt(session, [&] {
    for (Variable &variable : session->variables)
      variable.clear();
    for (Declarations declarations : session->models)
      session->offerInitialValues(declarations);
  });
}

void headrace_session_set_seed(headrace_session *session, uint64_t seed) {
  if (session)
    session->randomRuns = seed;
}
