#include "Lanes.h"

#include <cctype>
#include <unordered_map>

namespace headrace::sim {

namespace {

/// Reads the PTX that LLVM writes. The module's actions refer to the text, which must outlive them.
class Parser {
public:
  Parser(std::string_view text, GlobalMemory &memory) : rest(text), memory(memory) { advance(); }

  Module run() {
    while (!token.empty()) {
      std::string_view word = take();
      if (word == ".version" || word == ".target" || word == ".address_size")
        take();
      else if (word == ".entry")
        parseKernel();
      else if (word == ".shared" || word == ".global")
        parseVariable(word);
      else if (word != ".visible" && word != ".extern" && word != ".weak")
        throw Fault("unknown directive '" + std::string(word) + "'");
    }
    return std::move(module);
  }

private:
  static bool isInWord(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("_.%$").find(c) != std::string_view::npos;
  }

  void advance() {
    while (!rest.empty() &&
           (std::isspace(static_cast<unsigned char>(rest.front())) || rest.starts_with("//")))
      rest.remove_prefix(rest.front() == '/' ? std::min(rest.find('\n'), rest.size()) : 1);
    size_t length = std::ranges::find_if_not(rest, isInWord) - rest.begin();
    token = rest.substr(0, std::max<size_t>(length, 1));
    rest.remove_prefix(token.size());
  }

  std::string_view take() {
    std::string_view taken = token;
    if (taken.empty())
      throw Fault("the PTX ends early");
    advance();
    return taken;
  }

  bool accept(std::string_view wanted) { return token == wanted && !take().empty(); }

  void expect(std::string_view wanted) {
    if (!accept(wanted))
      throw Fault("expected '" + std::string(wanted) + "', got '" + std::string(token) + "'");
  }

  uint64_t parseNumber() {
    bool isNegative = accept("-");
    std::string_view digits = take();
    bool isHex = digits.size() > 2 && digits[0] == '0' &&
                 std::isalpha(static_cast<unsigned char>(digits[1]));
    uint64_t value = 0;
    const char *end =
        std::from_chars(digits.begin() + (isHex ? 2 : 0), digits.end(), value, isHex ? 16 : 10).ptr;
    if (end != digits.end() && std::string_view(end, digits.end()) != "U")
      throw Fault("'" + std::string(digits) + "' is not a number");
    return isNegative ? -value : value;
  }

  void parseVariable(std::string_view space) {
    if (accept(".align"))
      take();
    size_t width = Type(take().substr(1)).getBytes(), count = 1;
    std::string_view name = take();
    if (accept("[") && !accept("]")) {
      count = parseNumber();
      expect("]");
    }
    if (space == ".local") {
      symbols[name] = kernel->localBytes;
      kernel->localBytes += (count * width + 15) / 16 * 16;
    } else if (space == ".shared") {
      if (count > 1)
        throw Fault("only dynamic shared memory is supported");
      symbols[name] = 0;
    } else {
      char *data =
          memory.find(symbols[name] = module.blocks.emplace_back(memory.allocate(count * width)),
                      count * width);
      std::memset(data, 0, count * width);
      for (size_t i = 0; i < count && (accept("=") || accept(",")); ++i) {
        accept("{");
        uint64_t value = parseNumber();
        std::memcpy(data + i * width, &value, width);
      }
      accept("}");
    }
    expect(";");
  }

  void parseKernel() {
    kernel = &module.kernels.emplace_back();
    kernel->name = take();
    slots = {{"%tid.x", kThreadX},
             {"%laneid", kLane},
             {"%ctaid.x", kBlockX},
             {"%ctaid.y", kBlockY},
             {"_", kSink}};
    constants.clear();
    expect("(");
    for (size_t offset = 0; accept(".param"); offset += 8) {
      kernel->parameters.push_back({offset, Type(take().substr(1)).getBytes()});
      while (token.starts_with('.'))
        if (take() == ".align")
          take();
      symbols[take()] = offset;
      accept(",");
    }
    expect(")");
    if (accept(".maxntid"))
      kernel->maxThreads = parseNumber();
    while (token != "{")
      take();
    parseBody();
  }

  void parseBody() {
    std::unordered_map<std::string_view, size_t> labels;
    branches.clear();
    int depth = 0;
    do {
      if (token == "{" || token == "}") {
        depth += take() == "{" ? 1 : -1;
      } else if (token == ".local") {
        parseVariable(take());
      } else if (token == ".reg" || token == ".pragma") {
        // Registers get their slots as they are used.
        while (take() != ";") {
        }
      } else if (rest.starts_with(':')) {
        labels[take()] = kernel->code.size();
        expect(":");
      } else {
        parseInstruction();
      }
    } while (depth > 0);
    kernel->code.push_back({Instruction::Kind::Exit});
    for (auto [position, label] : branches)
      kernel->code[position].target = labels.at(label);
  }

  Slot getConstant(uint64_t value) {
    auto [entry, isNew] = constants.try_emplace(value, kernel->slotCount);
    if (isNew)
      kernel->constants.emplace_back(kernel->slotCount++, value);
    return entry->second;
  }

  Slot parseValue() {
    if (token == "-" || std::isdigit(static_cast<unsigned char>(token.at(0))))
      return getConstant(parseNumber());
    std::string_view name = take();
    if (auto symbol = symbols.find(name); symbol != symbols.end())
      return getConstant(symbol->second);
    if (!slots.contains(name) &&
        (!isInWord(name.front()) || name.find('.') != std::string_view::npos))
      throw Fault("unknown operand '" + std::string(name) + "'");
    auto [entry, isNew] = slots.try_emplace(name, kernel->slotCount);
    kernel->slotCount += isNew;
    return entry->second;
  }

  void parseOperand(Statement &statement) {
    std::vector<Slot> &operand = statement.operands.emplace_back();
    int64_t &offset = statement.offsets.emplace_back();
    bool isList = accept("{"), isAddress = accept("[");
    do
      operand.push_back(parseValue());
    while (accept(isList ? "," : "|"));
    if (isAddress && accept("+"))
      offset = static_cast<int64_t>(parseNumber());
    if (isList || isAddress)
      expect(isList ? "}" : "]");
  }

  void parseInstruction() {
    const char *start = token.begin();
    Instruction instruction;
    if (accept("@")) {
      instruction.guardValue = !accept("!");
      instruction.guard = parseValue();
    }
    Statement statement;
    for (std::string_view opcode = take(); !opcode.empty();) {
      statement.words.push_back(opcode.substr(0, opcode.find('.')));
      opcode.remove_prefix(std::min(statement.words.back().size() + 1, opcode.size()));
    }
    std::string_view name = statement.getName();
    if (name == "bra")
      branches.emplace_back(kernel->code.size(), take());
    for (; token != ";"; accept(","))
      parseOperand(statement);
    instruction.text.assign(start, take().begin());

    using enum Instruction::Kind;
    if (name == "bra" || name == "ret" || name == "exit" ||
        (name == "bar" && statement.words.at(1) == "sync")) {
      instruction.kind = name == "bra" ? Branch : name == "bar" ? Barrier : Exit;
    } else {
      instruction.action = decodeCollective(statement);
      instruction.kind = instruction.action ? Collective : Plain;
      if (!instruction.action)
        instruction.action = decodeAccess(statement, *kernel);
      for (auto *decode : {decodeMove, decodeFloat, decodeInteger})
        if (!instruction.action)
          instruction.action = decode(statement);
      if (!instruction.action)
        throw Fault("the test driver does not know the instruction '" + instruction.text + "'");
    }
    kernel->code.push_back(std::move(instruction));
  }

  std::string_view rest, token;
  GlobalMemory &memory;
  Module module;
  std::unordered_map<std::string_view, uint64_t> symbols;

  Kernel *kernel = nullptr;
  std::unordered_map<std::string_view, Slot> slots;
  std::unordered_map<uint64_t, Slot> constants;
  std::vector<std::pair<size_t, std::string_view>> branches;
};

} // namespace

Module parseModule(std::string_view ptx, GlobalMemory &memory) { return Parser(ptx, memory).run(); }

} // namespace headrace::sim
