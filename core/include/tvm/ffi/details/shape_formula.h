// The text of a declared shape, such as "... n d/2", as a list of formulas over named extents.
//
//   shape   = ["..."] {sum}            with spaces or commas between
//   sum     = product {("+" | "-") product}
//   product = operand {("*" | "/" | "//") operand}      "/" must be exact; "//" rounds down
//   operand = name | number | "(" sum ")"
#ifndef TVM_FFI_DETAILS_SHAPE_FORMULA_H_
#define TVM_FFI_DETAILS_SHAPE_FORMULA_H_

#include <tvm/ffi/any.h>

#include <string>
#include <vector>

namespace tvm::ffi::details {

// The formulas of all shapes of one kernel. A formula is known by its position among the nodes.
class TVM_FFI_LOCAL Formulas {
 public:
  static constexpr size_t kMostNames = 32;
  enum Kind : char { kName = 'n', kNumber = '0', kFloorDivide = 'f' };  // or one of + - * /

  struct Node {
    char kind;
    int32_t left, right;
    int64_t value;  // the number, or the name's position
  };
  struct Dim {
    Node node;
    uint32_t uses;  // a bit for each name
    std::string text;
  };
  struct Shape {
    bool has_rest = false;
    std::vector<Dim> dims;
  };

  // `place` begins the message of the ValueError for a malformed text.
  TVM_FFI_COLD_CODE Shape Parse(std::string_view text, std::string_view place) {
    Reader in{text, text, place};
    Shape shape;
    shape.has_rest = in.Take("...");
    for (in.Take(","); in.Peek() != '\0'; in.Take(",")) {
      const std::string_view start = in.rest;
      in.uses = 0;
      const int32_t root = Sum(&in);
      std::string written;
      for (const char c : start.substr(0, start.size() - in.rest.size())) {
        if (c != ' ') written += c;
      }
      shape.dims.push_back({nodes_[root], in.uses, written});
    }
    return shape;
  }

  // False if a division leaves a remainder or is by zero, or if the value overflows.
  bool Evaluate(const Node& node, const int64_t* extents, int64_t* out) const {
    if (node.kind == kName || node.kind == kNumber) {
      *out = node.kind == kName ? extents[node.value] : node.value;
      return true;
    }
    int64_t a = 0, b = 0;
    if (!Evaluate(nodes_[node.left], extents, &a) || !Evaluate(nodes_[node.right], extents, &b)) {
      return false;
    }
    if (node.kind == '+') return !__builtin_add_overflow(a, b, out);
    if (node.kind == '-') return !__builtin_sub_overflow(a, b, out);
    if (node.kind == '*') return !__builtin_mul_overflow(a, b, out);
    if (b == 0 || a == INT64_MIN) return false;
    *out = a / b - (a % b != 0 && (a < 0) != (b < 0));
    return node.kind == kFloorDivide || a % b == 0;
  }

  // A number, a name, or [operator, left, right].
  TVM_FFI_COLD_CODE std::string ToJSON(const Node& node) const {
    if (node.kind == kName) return QuoteJSON(names[node.value]);
    if (node.kind == kNumber) return std::to_string(node.value);
    return JoinText({"[\"", node.kind == kFloorDivide ? "//" : std::string_view(&node.kind, 1),
                     "\",", ToJSON(nodes_[node.left]), ",", ToJSON(nodes_[node.right]), "]"});
  }

  std::vector<std::string> names;

 private:
  struct Reader {
    char Peek() {
      while (!rest.empty() && rest[0] == ' ') rest.remove_prefix(1);
      return rest.empty() ? '\0' : rest[0];
    }
    bool Take(std::string_view word) {
      if (Peek() == '\0' || rest.substr(0, word.size()) != word) return false;
      rest.remove_prefix(word.size());
      return true;
    }
    std::string_view TakeRun(std::string_view alphabet) {
      const std::string_view run = rest.substr(0, rest.find_first_not_of(alphabet));
      rest.remove_prefix(run.size());
      return run;
    }
    [[noreturn]] void Fail(std::string_view problem) const {
      throw ErrorOfKind("ValueError", {place, " has the shape \"", whole, "\", which ", problem});
    }

    std::string_view whole, rest, place;
    uint32_t uses = 0;
  };

  int32_t Add(char kind, int32_t left, int32_t right, int64_t value = 0) {
    nodes_.push_back({kind, left, right, value});
    return static_cast<int32_t>(nodes_.size() - 1);
  }

  TVM_FFI_COLD_CODE int32_t Sum(Reader* in) {
    int32_t left = Product(in);
    for (char kind = in->Peek(); in->Take("+") || in->Take("-"); kind = in->Peek()) {
      left = Add(kind, left, Product(in));
    }
    return left;
  }

  TVM_FFI_COLD_CODE int32_t Product(Reader* in) {
    int32_t left = Operand(in);
    for (char kind = in->Peek(); in->Take("*") || in->Take("/"); kind = in->Peek()) {
      if (kind == '/' && in->Take("/")) kind = kFloorDivide;
      left = Add(kind, left, Operand(in));
    }
    return left;
  }

  TVM_FFI_COLD_CODE int32_t Operand(Reader* in) {
    if (in->Take("(")) {
      const int32_t inner = Sum(in);
      if (!in->Take(")")) in->Fail("lacks a `)`");
      return inner;
    }
    if (in->Take("...")) in->Fail("may have `...` only at its start");
    const std::string word(
        in->TakeRun("0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    if (word.empty()) in->Fail(JoinText({"needs a name or a number before \"", in->rest, "\""}));
    if (word[0] <= '9') {
      if (word.size() > 18 || word.find_first_not_of("0123456789") != std::string::npos) {
        in->Fail(JoinText({"has `", word, "`: neither a name nor a number of up to 18 digits"}));
      }
      return Add(kNumber, 0, 0, std::stoll(word));
    }
    size_t position = 0;
    while (position < names.size() && names[position] != word) ++position;
    if (position == kMostNames) in->Fail("takes the kernel past its limit of 32 names");
    if (position == names.size()) names.push_back(word);
    in->uses |= uint32_t{1} << position;
    return Add(kName, 0, 0, static_cast<int64_t>(position));
  }

  std::vector<Node> nodes_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_SHAPE_FORMULA_H_
