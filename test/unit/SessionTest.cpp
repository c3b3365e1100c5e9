#include "headrace-c/session.h"

#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <thread>

namespace {

using headrace::capi::Context;
using headrace::capi::Error;
using headrace::capi::Session;
using Floats = std::vector<float>;

constexpr std::array<int64_t, 1> kTwo{2}, kThree{3};
constexpr std::array<float, 2> kStart{1, 2}, kOtherStart{8, 9};
constexpr headrace_variable_info kState{"state", "float32", 1, kTwo.data(), 8, kStart.data()};
constexpr headrace_variable_info kOtherState{"state",     "float32", 1,
                                             kTwo.data(), 8,         kOtherStart.data()};
constexpr headrace_variable_info kLongState{"state", "float32", 1, kThree.data(), 12, nullptr};
constexpr headrace_variable_info kStep{"step", "int64", 0, nullptr, 8, nullptr};

/// A descriptor, and what compiled code does with it.
struct Model {
  Model(std::initializer_list<const headrace_variable_info *> declared) : variables(declared) {
    descriptor.abi_version = HEADRACE_ABI_VERSION;
    descriptor.variable_count = std::ssize(variables);
    descriptor.variables = variables.data();
  }

  headrace_variable *const *lookUp(const Session &session) const {
    headrace_model copy = descriptor;
    return session.context()->variables(session.context(), &copy);
  }

  void increment(const Session &session, size_t position) const {
    ++*static_cast<float *>(lookUp(session)[position]->data);
  }

  std::vector<const headrace_variable_info *> variables;
  headrace_model descriptor{};
};

template <typename Body>
std::string getFailure(const Body &body) {
  try {
    body();
  } catch (const Error &error) {
    return std::to_string(error.status) + ": " + error.what();
  }
  return "no failure";
}

TEST(Session, StartsFromInitialValuesAndResetsToThem) {
  Model model{&kState, &kStep};
  Session session(model.descriptor);
  ASSERT_EQ(session.variables().size(), 2U);
  EXPECT_STREQ(session.variables()[1]->name, "step");
  EXPECT_EQ(reinterpret_cast<uintptr_t>(model.lookUp(session)[1]->data) % HEADRACE_ALIGNMENT, 0U);
  model.increment(session, 0);
  session.set<int64_t>("step", {7});
  EXPECT_EQ(session.read<float>("state"), Floats({2, 2}));
  EXPECT_EQ(session.read<int64_t>("step").at(0), 7);

  session.reset();
  EXPECT_EQ(session.read<float>("state"), Floats({1, 2}));
  EXPECT_EQ(getFailure([&] { session.read<int64_t>("step"); }),
            "8: variable 'step' is uninitialized");
}

TEST(Session, RefusesANewerAbiAndNamesBothVersions) {
  Model model{&kState};
  model.descriptor.abi_version = 99;
  EXPECT_EQ(getFailure([&] { Session session(model.descriptor); }),
            "6: the model has ABI version 99, and this runtime supports versions up to " +
                std::to_string(HEADRACE_ABI_VERSION));
}

TEST(Session, IsIndependentOfAnotherOnTheSameContext) {
  Model model{&kState};
  Context context(2);
  Session first(model.descriptor, context), second(model.descriptor, context);
  model.increment(first, 0);
  EXPECT_EQ(second.read<float>("state"), Floats({1, 2}));
  EXPECT_EQ(first.context()->next_random_run(first.context()), 0U);
  EXPECT_EQ(second.context()->next_random_run(second.context()), 0U);
  EXPECT_EQ(headrace_context_threads(first.context()), 2);
}

TEST(Session, SharesVariablesBetweenModelsByName) {
  Model first{&kState}, second{&kStep, &kOtherState};
  Session session(first.descriptor);
  EXPECT_EQ(second.lookUp(session), nullptr);
  session.add(second.descriptor);
  first.increment(session, 0);
  second.increment(session, 1);
  EXPECT_EQ(session.read<float>("state"), Floats({3, 2}));

  ASSERT_EQ(headrace_session_remove_model(session.get(), &first.descriptor), HEADRACE_OK);
  EXPECT_EQ(first.lookUp(session), nullptr);
  EXPECT_EQ(session.read<float>("state"), Floats({3, 2}));
  session.reset();
  EXPECT_EQ(session.read<float>("state"), Floats({8, 9}));
}

TEST(Session, KeepsAValueSetBeforeItsModelIsAdded) {
  Model empty{}, model{&kState};
  Session session(empty.descriptor);
  ASSERT_EQ(headrace_session_add_variable(session.get(), &kOtherState), HEADRACE_OK);
  session.add(model.descriptor);
  EXPECT_EQ(session.read<float>("state"), Floats({8, 9}));
}

TEST(Session, RefusesAMismatchAndChangesNothing) {
  Model first{&kState}, second{&kStep, &kLongState};
  Session session(first.descriptor);
  EXPECT_EQ(getFailure([&] { session.add(second.descriptor); }),
            "6: variable 'state' is float32 [2] in the session, not float32 [3]");
  EXPECT_EQ(getFailure([&] { session.read<int64_t>("step"); }),
            "6: the session has no variable 'step'");
  EXPECT_EQ(getFailure([&] { session.set("state", Floats(3)); }),
            "6: variable 'state' is float32 [2], which takes 8 bytes, not 12");
  EXPECT_EQ(getFailure([&] { session.read<int32_t>("state"); }),
            "6: variable 'state' holds float32");
  EXPECT_EQ(headrace_session_reset(nullptr), HEADRACE_INVALID_ARGUMENT);
  EXPECT_EQ(headrace_session_variable(session.get(), 1), nullptr);
  EXPECT_EQ(session.read<float>("state"), Floats({1, 2}));
}

TEST(Session, RunsWhileOtherThreadsAddAndRemoveModels) {
  constexpr int kRounds = 2000;
  Model running{&kState};
  Session session(running.descriptor);
  auto churn = [&] {
    std::deque<Model> models;
    for (int round = 0; round < kRounds; ++round) {
      const Model &model = models.emplace_back(
          std::initializer_list<const headrace_variable_info *>{&kStep, &kState});
      session.add(model.descriptor);
      EXPECT_EQ(model.lookUp(session)[1], running.lookUp(session)[0]);
    }
    for (const Model &model : models)
      EXPECT_EQ(headrace_session_remove_model(session.get(), &model.descriptor), HEADRACE_OK);
  };
  std::jthread first(churn), second(churn);
  for (int round = 0; round < kRounds; ++round)
    running.increment(session, 0);
  EXPECT_EQ(session.read<float>("state"), Floats({1 + kRounds, 2}));
}

} // namespace
