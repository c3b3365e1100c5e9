#include "Mutations.h"

#include <array>
#include <cmath>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace headrace {

using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

namespace {

class Mutator {
public:
  explicit Mutator(std::minstd_rand &random) : random(random) {}

  void run(Message &root) {
    collect(root);
    Message &message = *pick(messages);
    const auto &access = *message.GetReflection();
    std::vector<const Field *> fields;
    access.ListFields(message, &fields);
    if (const auto &type = *message.GetDescriptor(); type.field_count() == 0)
      return;
    else if (fields.empty() || oneIn(5))
      fields = {type.field(below(type.field_count()))};

    const Field *field = pick(fields);
    int size = field->is_repeated() ? access.FieldSize(message, field) : 0;
    if (oneIn(10)) {
      access.ClearField(&message, field);
    } else if (size > 0 && oneIn(4)) {
      access.SwapElements(&message, field, below(size), size - 1);
      if (oneIn(2))
        access.RemoveLast(&message, field);
    } else {
      change(message, field, size > 0 && !oneIn(3) ? below(size) : -1);
    }
  }

private:
  int below(size_t limit) { return static_cast<int>(random() % limit); }
  bool oneIn(size_t chances) { return below(chances) == 0; }
  template <typename List>
  typename List::value_type pick(const List &options) {
    return options[below(options.size())];
  }

  void collect(Message &message) {
    messages.push_back(&message);
    const auto &access = *message.GetReflection();
    std::vector<const Field *> fields;
    access.ListFields(message, &fields);
    for (const Field *field : fields) {
      bool repeats = field->is_repeated();
      for (int i = 0; i < (repeats ? access.FieldSize(message, field) : 1); ++i) {
        if (field->cpp_type() == Field::CPPTYPE_MESSAGE)
          collect(repeats ? *access.MutableRepeatedMessage(&message, field, i)
                          : *access.MutableMessage(&message, field));
        else if (field->cpp_type() == Field::CPPTYPE_STRING)
          strings.push_back(repeats ? access.GetRepeatedString(message, field, i)
                                    : access.GetString(message, field));
      }
    }
  }

  int64_t makeInteger() {
    constexpr std::array<int64_t, 9> kEdges{33,        255,       65536,     INT32_MAX, INT32_MIN,
                                            INT64_MAX, INT64_MIN, 1LL << 32, 1LL << 40};
    return oneIn(5) ? pick(kEdges) : below(oneIn(3) ? 30 : 7) - 2;
  }

  double makeFloat() {
    constexpr std::array<double, 8> kEdges{0, 1, -1, 0.5, 1e30, 1e-30, INFINITY, NAN};
    return pick(kEdges);
  }

  /// Names refer to each other, so the best new string is often another one of the message.
  std::string makeString(std::string text) {
    if (oneIn(2))
      return pick(strings);
    // A tensor's bytes must keep their length.
    if (!text.empty() && oneIn(2)) {
      text[below(text.size())] = static_cast<char>(makeInteger());
      return text;
    }
    size_t size = text.size();
    text.resize(size + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(text.data()), size, text.size()));
    return text;
  }

  std::unique_ptr<Message> copyAnother(const Field &field) {
    std::erase_if(messages,
                  [&](Message *other) { return other->GetDescriptor() != field.message_type(); });
    if (messages.empty())
      return nullptr;
    const Message &source = *pick(messages);
    std::unique_ptr<Message> copy(source.New());
    copy->CopyFrom(source);
    return copy;
  }

  /// In a repeated field, the position -1 is a new element.
  void change(Message &message, const Field *field, int position) {
    using Access = google::protobuf::Reflection;
    const Access &access = *message.GetReflection();
    auto store = [&](auto set, auto replace, auto add, auto value) {
      if (!field->is_repeated())
        (access.*set)(&message, field, value);
      else if (position >= 0)
        (access.*replace)(&message, field, position, value);
      else
        (access.*add)(&message, field, value);
    };
    switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return store(&Access::SetInt32, &Access::SetRepeatedInt32, &Access::AddInt32, makeInteger());
    case Field::CPPTYPE_INT64:
      return store(&Access::SetInt64, &Access::SetRepeatedInt64, &Access::AddInt64, makeInteger());
    case Field::CPPTYPE_UINT32:
      return store(&Access::SetUInt32, &Access::SetRepeatedUInt32, &Access::AddUInt32,
                   makeInteger());
    case Field::CPPTYPE_UINT64:
      return store(&Access::SetUInt64, &Access::SetRepeatedUInt64, &Access::AddUInt64,
                   makeInteger());
    case Field::CPPTYPE_ENUM:
      return store(&Access::SetEnumValue, &Access::SetRepeatedEnumValue, &Access::AddEnumValue,
                   makeInteger());
    case Field::CPPTYPE_FLOAT:
      return store(&Access::SetFloat, &Access::SetRepeatedFloat, &Access::AddFloat, makeFloat());
    case Field::CPPTYPE_DOUBLE:
      return store(&Access::SetDouble, &Access::SetRepeatedDouble, &Access::AddDouble, makeFloat());
    case Field::CPPTYPE_BOOL:
      return store(&Access::SetBool, &Access::SetRepeatedBool, &Access::AddBool, oneIn(2));
    case Field::CPPTYPE_STRING:
      return store(&Access::SetString, &Access::SetRepeatedString, &Access::AddString,
                   makeString(!field->is_repeated() ? access.GetString(message, field)
                              : position < 0 ? ""
                                             : access.GetRepeatedString(message, field, position)));
    case Field::CPPTYPE_MESSAGE:
      std::unique_ptr<Message> copy = copyAnother(*field);
      Message *target = !field->is_repeated() ? access.MutableMessage(&message, field)
                        : position < 0 ? access.AddMessage(&message, field)
                                       : access.MutableRepeatedMessage(&message, field, position);
      if (copy)
        target->CopyFrom(*copy);
    }
  }

  std::minstd_rand &random;
  std::vector<Message *> messages;
  std::vector<std::string> strings{""};
};

} // namespace

void mutateMessage(Message &message, std::minstd_rand &random) { Mutator(random).run(message); }

} // namespace headrace
