#ifndef HEADRACE_TEST_FUZZ_MUTATIONS_H
#define HEADRACE_TEST_FUZZ_MUTATIONS_H

#include <google/protobuf/message.h>
#include <random>

namespace headrace {

/// Changes, adds or removes one field at any depth. A changed byte seldom leaves a message that
/// still parses, so it would not reach the code behind the parser.
void mutateMessage(google::protobuf::Message &message, std::minstd_rand &random);

} // namespace headrace

#endif
