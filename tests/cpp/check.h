// A small harness for the C++ tests. Each tests/cpp/test_*.cc is one program; pytest finds its
// TEST(name) blocks and runs each as `program name`, in a process of its own.
#ifndef TETHER_TESTS_CPP_CHECK_H_
#define TETHER_TESTS_CPP_CHECK_H_

#include <tvm/ffi/error.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace check {

inline std::map<std::string, void (*)()>& Tests() {
  static std::map<std::string, void (*)()> tests;
  return tests;
}

[[noreturn]] inline void Fail(const char* file, int line, const std::string& what) {
  std::fprintf(stderr, "%s:%d: %s\n", file, line, what.c_str());
  std::_Exit(1);
}

template <typename F>
void ExpectError(const char* file, int line, const char* kind, const char* text, F body) {
  try {
    body();
  } catch (const tvm::ffi::Error& error) {
    if (error.kind() == kind && error.message().find(text) != std::string::npos) return;
    Fail(file, line, "another error was thrown: " + error.kind() + ": " + error.message());
  }
  Fail(file, line, "nothing was thrown");
}

}  // namespace check

#define TEST(name)                                                             \
  static void name();                                                          \
  static const bool name##_is_listed = (check::Tests()[#name] = (name), true); \
  static void name()

#define EXPECT(...) \
  ((__VA_ARGS__) ? void() : check::Fail(__FILE__, __LINE__, "expected " #__VA_ARGS__))

// The statement must throw an Error of that kind whose message contains `text`.
#define EXPECT_ERROR(kind, text, ...) \
  check::ExpectError(__FILE__, __LINE__, #kind, text, [&] { __VA_ARGS__; })

int main(int argc, char** argv) {  // NOLINT(misc-definitions-in-headers)
  if (argc != 2) check::Fail(argv[0], 0, "give the name of one test");
  try {
    check::Tests().at(argv[1])();
  } catch (const std::exception& error) {
    check::Fail(argv[1], 0, std::string("uncaught exception: ") + error.what());
  }
  return 0;
}

#endif  // TETHER_TESTS_CPP_CHECK_H_
