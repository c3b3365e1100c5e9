#include "headrace/Formats/Checkpoint.h"
#include "headrace/Formats/EventFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <gtest/gtest.h>

namespace headrace {
namespace {

class Formats : public testing::Test {
protected:
  void SetUp() override { ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("headrace", folder)); }
  void TearDown() override { EXPECT_FALSE(llvm::sys::fs::remove_directories(folder)); }

  static std::string readBytes(const Twine &path) {
    return (*llvm::MemoryBuffer::getFile(path))->getBuffer().str();
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  SmallString<128> folder;
};

TEST_F(Formats, WritesTheSameCheckpointAsTensorFlow) {
  Array weight(RankedTensorType::get({2}, Float32Type::get(&context)));
  weight.setFloat(0, 2);
  weight.setFloat(1, 3);
  cantFail(writeCheckpoint((folder + "/saved").str(), {{"w", weight}}));
  for (StringRef suffix : {".index", ".data-00000-of-00001"})
    EXPECT_EQ(readBytes(folder + "/saved" + suffix),
              readBytes(HEADRACE_SAVED_MODELS "/text/variables/variables" + suffix));

  EXPECT_TRUE(llvm::errorToBool(
      writeCheckpoint((folder + "/saved").str(), {{"v", weight}, {"v", weight}})));
  EXPECT_EQ(cantFail(Checkpoint::open((folder + "/saved").str(), &context)).getKeys(),
            std::vector<std::string>{"w"});
}

TEST_F(Formats, ReadsAPartThatCrossesPartitions) {
  Checkpoint checkpoint =
      cantFail(Checkpoint::open(HEADRACE_SAVED_MODELS "/partitioned", &context));
  EXPECT_EQ(checkpoint.getKeys(), (std::vector<std::string>{"columns", "renamed", "rows"}));
  Array part = cantFail(checkpoint.read("columns", "2 5 -:1,3"));
  ASSERT_EQ(part.getShape(), ArrayRef<int64_t>({2, 3}));
  for (auto [i, eighths] : llvm::enumerate(std::array{1, 2, 3, 6, 7, 8}))
    EXPECT_EQ(part.getFloat(static_cast<int64_t>(i)), eighths / 8.0);
  EXPECT_EQ(cantFail(checkpoint.read("rows")).getFloat(299), 299 / 8.0);
  EXPECT_TRUE(llvm::errorToBool(checkpoint.read("columns", "2 5 -:3,3").takeError()));
}

TEST_F(Formats, FramesEventsAsTensorFlowDoes) {
  EventWriter writer = cantFail(EventWriter::create((folder + "/logs").str()));
  std::string summary = encodeScalarSummary("a", 1);
  EXPECT_EQ(llvm::toHex(summary), "0A080A0161150000803F");
  cantFail(writer.add("event"));
  std::string log = readBytes(writer.getPath());
  // The first event has 24 bytes, so each of TensorFlow's logs starts with this length and
  // checksum.
  EXPECT_EQ(llvm::toHex(log.substr(0, 12)), "1800000000000000A37F4B22");
  EventReader reader = cantFail(EventReader::open(writer.getPath()));
  EXPECT_TRUE(cantFail(reader.next())->ends_with("brain.Event:2"));
  EXPECT_EQ(cantFail(reader.next()), "event");
  EXPECT_FALSE(cantFail(reader.next()));
  EXPECT_TRUE(llvm::errorToBool(encodeHistogramSummary("h", {1, NAN}).takeError()));
}

} // namespace
} // namespace headrace
