#include "headrace/Support/IndexExpr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

namespace headrace {

// Sizes come from users' files. Wrapping keeps an absurd one defined until it is refused.
static int64_t wrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

static int64_t wrappingMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

IndexExpr IndexExpr::variable(Value value) {
  IndexExpr result;
  result.add({1, {value}});
  return result;
}

static IndexExpr parseWithin(OpFoldResult size, int &budget) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant;
  auto value = cast<Value>(size);
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) || --budget < 0)
    return IndexExpr::variable(value);
  IndexExpr lhs = parseWithin(op->getOperand(0), budget);
  IndexExpr rhs = parseWithin(op->getOperand(1), budget);
  if (isa<arith::MulIOp>(op))
    return lhs * rhs;
  return isa<arith::AddIOp>(op) ? lhs + rhs : lhs - rhs;
}

IndexExpr IndexExpr::parse(OpFoldResult size) {
  int budget = 48;
  return parseWithin(size, budget);
}

IndexExpr IndexExpr::unknown() {
  IndexExpr result;
  result.known = false;
  return result;
}

std::optional<int64_t> IndexExpr::asConstant() const {
  return isConstant() ? std::optional(constant) : std::nullopt;
}

int64_t IndexExpr::asDimension() const { return asConstant().value_or(ShapedType::kDynamic); }

std::string IndexExpr::str() const { return isConstant() ? std::to_string(constant) : "?"; }

void IndexExpr::add(const Term &term) {
  if (term.coefficient == 0)
    return;
  if (term.factors.empty()) {
    constant = wrappingAdd(constant, term.coefficient);
    return;
  }
  auto *like = llvm::find_if(terms, [&](const Term &other) {
    return std::ranges::is_permutation(other.factors, term.factors);
  });
  if (like == terms.end()) {
    terms.push_back(term);
    return;
  }
  like->coefficient = wrappingAdd(like->coefficient, term.coefficient);
  if (like->coefficient == 0)
    terms.erase(like);
}

IndexExpr operator+(IndexExpr lhs, const IndexExpr &rhs) {
  if (!lhs.known || !rhs.known)
    return IndexExpr::unknown();
  lhs.constant = wrappingAdd(lhs.constant, rhs.constant);
  for (const IndexExpr::Term &term : rhs.terms)
    lhs.add(term);
  return lhs;
}

IndexExpr operator*(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (lhs == 0 || rhs == 0)
    return 0;
  if (!lhs.known || !rhs.known)
    return IndexExpr::unknown();
  IndexExpr result(wrappingMul(lhs.constant, rhs.constant));
  for (const IndexExpr::Term &left : lhs.terms) {
    result.add({wrappingMul(left.coefficient, rhs.constant), left.factors});
    for (const IndexExpr::Term &right : rhs.terms) {
      IndexExpr::Term term{wrappingMul(left.coefficient, right.coefficient), left.factors};
      term.factors.append(right.factors);
      result.add(term);
    }
  }
  for (const IndexExpr::Term &right : rhs.terms)
    result.add({wrappingMul(lhs.constant, right.coefficient), right.factors});
  return result;
}

bool operator==(const IndexExpr &lhs, const IndexExpr &rhs) {
  auto sameTerm = [](const IndexExpr::Term &a, const IndexExpr::Term &b) {
    return a.coefficient == b.coefficient && std::ranges::is_permutation(a.factors, b.factors);
  };
  return lhs.known && rhs.known && lhs.constant == rhs.constant &&
         std::ranges::is_permutation(lhs.terms, rhs.terms, sameTerm);
}

IndexExpr IndexExpr::getCoefficientOf(Value value) const {
  IndexExpr result;
  for (Term term : terms) {
    if (auto *factor = llvm::find(term.factors, value); factor != term.factors.end()) {
      term.factors.erase(factor);
      result.add(term);
    }
  }
  return result;
}

int64_t IndexExpr::getKnownDivisor() const {
  if (!known)
    return 1;
  int64_t divisor = std::abs(constant);
  for (const Term &term : terms)
    divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

std::optional<IndexExpr> IndexExpr::divideExactly(const IndexExpr &divisor) const {
  if (!known || !divisor.known || divisor.terms.size() + (divisor.constant != 0 ? 1 : 0) != 1)
    return std::nullopt;
  Term by = divisor.terms.empty() ? Term{divisor.constant, {}} : divisor.terms.front();
  SmallVector<Term, 0> parts(terms);
  if (constant != 0)
    parts.push_back({constant, {}});

  IndexExpr result;
  for (Term &part : parts) {
    // The lowest integer over -1 would trap.
    if (by.coefficient != -1 && part.coefficient % by.coefficient != 0)
      return std::nullopt;
    part.coefficient = by.coefficient == -1 ? wrappingMul(part.coefficient, -1)
                                            : part.coefficient / by.coefficient;
    for (Value factor : by.factors) {
      auto *found = llvm::find(part.factors, factor);
      if (found == part.factors.end())
        return std::nullopt;
      part.factors.erase(found);
    }
    result.add(part);
  }
  return result;
}

Shape toShape(ArrayRef<int64_t> dimensions) {
  return llvm::map_to_vector<4>(dimensions, [](int64_t size) {
    return ShapedType::isDynamic(size) ? IndexExpr::unknown() : IndexExpr(size);
  });
}

SmallVector<int64_t> toDimensions(ArrayRef<IndexExpr> shape) {
  return llvm::map_to_vector(shape, [](const IndexExpr &size) { return size.asDimension(); });
}

IndexExpr product(ArrayRef<IndexExpr> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), IndexExpr(1), std::multiplies<>());
}

std::string toString(ArrayRef<IndexExpr> shape) {
  auto sizes = llvm::map_range(shape, [](const IndexExpr &size) { return size.str(); });
  return "[" + llvm::join(sizes, ", ") + "]";
}

} // namespace headrace
