// Reads a sentence from each line of its input, and prints its tokens and its embedding as JSON.
#include "headrace-c/runtime.h"
#include "minilm.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <fstream>
#include <iostream>
#include <numeric>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

constexpr size_t kWidth = 384, kMaxTokens = 512;

using Vocabulary = std::unordered_map<std::string, int64_t>;
using Tokens = std::vector<int64_t>;

/// Words in lower case, with each mark of punctuation by itself.
std::vector<std::string> splitWords(const std::string &sentence) {
  std::vector<std::string> words;
  bool isInWord = false;
  for (unsigned char c : sentence) {
    if (std::isalnum(c) && isInWord)
      words.back() += static_cast<char>(std::tolower(c));
    else if (std::isgraph(c))
      words.emplace_back(1, static_cast<char>(std::tolower(c)));
    isInWord = std::isalnum(c) != 0;
  }
  return words;
}

/// WordPiece: the longest known piece comes first, and each later one starts with "##".
Tokens splitWord(const std::string &word, const Vocabulary &vocabulary) {
  constexpr size_t kLongestWord = 100;
  Tokens pieces;
  for (size_t start = 0, end = word.size(); start < word.size();) {
    if (end == start || word.size() > kLongestWord)
      return {vocabulary.at("[UNK]")};
    auto found = vocabulary.find((start > 0 ? "##" : "") + word.substr(start, end - start));
    if (found == vocabulary.end()) {
      --end;
      continue;
    }
    pieces.push_back(found->second);
    start = end;
    end = word.size();
  }
  return pieces;
}

Tokens tokenize(const std::string &sentence, const Vocabulary &vocabulary) {
  Tokens tokens{vocabulary.at("[CLS]")};
  for (const std::string &word : splitWords(sentence))
    for (int64_t piece : splitWord(word, vocabulary))
      tokens.push_back(piece);
  tokens.resize(std::min(tokens.size(), kMaxTokens - 1));
  tokens.push_back(vocabulary.at("[SEP]"));
  return tokens;
}

/// The mean of the tokens' states, scaled to length one.
std::vector<float> pool(const float *states, size_t count) {
  std::vector<float> sum(kWidth);
  for (size_t i = 0; i < count * kWidth; ++i)
    sum[i % kWidth] += states[i];
  float length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0F));
  for (float &element : sum)
    element /= length;
  return sum;
}

template <typename T>
void printList(const std::vector<T> &list) {
  for (size_t i = 0; i < list.size(); ++i)
    std::cout << (i > 0 ? ", " : "[") << list[i];
  std::cout << ']';
}

int fail(const std::string &reason) {
  std::cerr << "error: " << reason << '\n';
  return 1;
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2)
    return fail("usage: embed VOCAB.txt < SENTENCES");
  Vocabulary vocabulary;
  std::ifstream file(argv[1]);
  int64_t number = 0;
  for (std::string piece; file >> piece;)
    vocabulary.emplace(piece, number++);
  if (vocabulary.count("[CLS]") + vocabulary.count("[SEP]") + vocabulary.count("[UNK]") != 3)
    return fail(std::string(argv[1]) + " is not a BERT vocabulary");

  std::vector<Tokens> sentences;
  size_t length = 0;
  for (std::string line; std::getline(std::cin, line);) {
    if (std::any_of(line.begin(), line.end(), [](unsigned char c) { return c > 127; }))
      return fail("this tokenizer takes only ASCII, unlike '" + line + "'");
    length = std::max(length, sentences.emplace_back(tokenize(line, vocabulary)).size());
  }

  // One call takes all the sentences, each padded to the longest.
  size_t batch = sentences.size();
  Tokens ids(batch * length), mask(ids.size()), types(ids.size());
  for (size_t row = 0; row < batch; ++row) {
    std::copy(sentences[row].begin(), sentences[row].end(), &ids[row * length]);
    std::fill_n(&mask[row * length], sentences[row].size(), 1);
  }
  std::vector<float> states(ids.size() * kWidth);
  headrace_context *context = nullptr;
  if (headrace_context_create(0, &context) != HEADRACE_OK)
    return fail(headrace_last_error());
  int status = minilm_run(context, static_cast<int64_t>(batch), static_cast<int64_t>(length),
                          ids.data(), mask.data(), types.data(), states.data());
  headrace_context_destroy(context);
  if (status != HEADRACE_OK)
    return fail(minilm_error(status));

  for (size_t row = 0; row < batch; ++row) {
    std::cout << R"({"tokens": )";
    printList(sentences[row]);
    std::cout << R"(, "embedding": )";
    printList(pool(&states[row * length * kWidth], sentences[row].size()));
    std::cout << "}\n";
  }
}
