// Objects that own threads, and calls that are slow to read. It builds with either set of headers.
#include <tvm/ffi/cast.h>
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/reflection/registry.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#ifdef WITH_REFERENCE_HEADERS
#define KEY(name) "threads.theirs." name
#else
#define KEY(name) "threads.ours." name
#endif

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

namespace {

std::atomic<int64_t> live{0};

void Nap(int64_t microseconds) {
  std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
}

struct Box : Object {
  Box() { ++live; }
  Box(const Box&) = delete;
  ~Box() { --live; }

  Any value;
  String name;
  Array<Any> items;
  Optional<ObjectRef> maybe;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Box"), Box, Object);
};

// Its thread keeps replacing its fields, with buffers large enough to be unmapped when freed.
struct Churner : Object {
  Churner() : thread([this] { Churn(); }) {}
  ~Churner() {
    stop = true;
    thread.join();
  }

  void Churn() {
    while (!stop) {
      List<Any> fresh{ObjectRef(make_object<Box>())};
      fresh.reserve(1 << 22);
      const std::scoped_lock lock(mutex);
      recent = Array<Any>{fresh, ObjectRef(make_object<Box>())};
    }
  }

  Array<Any> recent;
  Any listener;
  std::mutex mutex;
  std::atomic<bool> stop{false};
  std::thread thread;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Churner"), Churner, Object);
};

// Its thread calls back once more after it is told to stop.
struct Ticker : Object {
  explicit Ticker(const Function& tick)
      : thread([this, tick] {
          while (!stop) Nap(100);
          tick();
        }) {}
  ~Ticker() {
    stop = true;
    thread.join();
  }

  std::atomic<bool> stop{false};
  std::thread thread;

  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(KEY("Ticker"), Ticker, Object);
};

// Its thread calls a reflected callback all the time, and counts the calls that fail.
std::atomic<int64_t> failed_polls{0}, peers_at_death{0};
struct Poller : Object {
  Poller() { ++live; }
  ~Poller() {
    --live;
    peers_at_death = static_cast<int64_t>(peers.size());
    stop = true;
    if (thread.joinable()) thread.join();
  }

  void Start() {
    thread = std::thread([this, function = poll.as<FunctionObj>()] {
      for (; !stop; Nap(50)) {
        try {
          Any ignored;
          function->CallPacked(nullptr, 0, &ignored);
        } catch (const Error&) {
          ++failed_polls;
        }
      }
    });
  }

  Any poll;
  List<Any> peers;
  std::atomic<bool> stop{false};
  std::thread thread;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(KEY("Poller"), Poller, Object);
};

struct JoinedAtExit {
  ~JoinedAtExit() {
    if (thread.joinable()) thread.join();
  }
  std::thread thread;
} at_exit;

std::mutex held_mutex;
Any held;
WeakObjectPtr<Object> watched;

Any Exchange(Any value) {
  const std::scoped_lock lock(held_mutex);
  std::swap(held, value);
  return value;
}

// How many bytes are like the first, read after `pause` has returned.
int64_t CountSlowly(const String& text, const Function& pause) {
  const char* data = text.data();
  const size_t size = text.size();
  pause();
  return std::count(data, data + size, data[0]);
}

const TVMFFIObject* First(const ArrayObj* array) {
  return reinterpret_cast<const TVMFFIObject*>(array->begin()->as<Object>());
}

Box* BoxIn(const AnyView& value) {
  const auto list = value.as<ArrayObj>();
  return const_cast<Box*>(list != nullptr ? list->begin()->as<Box>() : value.as<Box>());
}

int64_t ReadWords(const ListObj* words, const Function& pause) {
  const Any* first = words->begin();
  const Any* end = words->end();
  pause();
  int64_t total = 0;
  for (; first != end; ++first) total += static_cast<int64_t>(first->cast<String>().size());
  return total;
}

// Writes a field again and again, as a library that knows the object's layout would.
void Rewrite(const Array<ObjectRef>& holder, int64_t offset, int64_t times) {
  char* object = reinterpret_cast<char*>(const_cast<Object*>(holder[0].get()));
  for (int64_t i = 0; i < times; ++i) {
    *reinterpret_cast<Any*>(object + offset) =
        Array<Any>{Array<Any>{i}, ObjectRef(make_object<Box>())};
  }
}

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Box>()
      .def_rw("value", &Box::value)
      .def_rw("name", &Box::name)
      .def_rw("items", &Box::items)
      .def_rw("maybe", &Box::maybe)
      .def(refl::init<>())
      .def("add", [](Box* self, const Any& item) { self->items.push_back(item); })
      .def("run", [](const Box*, const Function& step) { return step(); });
  refl::ObjectDef<Churner>()
      .def(refl::init<>())
      .def_ro("recent", &Churner::recent)
      .def_rw("listener", &Churner::listener);
  refl::ObjectDef<Ticker>().def(refl::init<Function>());
  refl::ObjectDef<Poller>()
      .def(refl::init<>())
      .def_rw("poll", &Poller::poll)
      .def_ro("peers", &Poller::peers)
      .def("start", &Poller::Start);
  refl::GlobalDef()
      .def(KEY("failed_polls"), [] { return failed_polls.load(); })
      .def(KEY("peers_at_death"), [] { return peers_at_death.load(); })
      .def(KEY("live"), [] { return live.load(); })
      .def(KEY("exchange"), Exchange)
      .def(KEY("drop_on_thread"), [] { std::thread([] { Exchange(nullptr); }).join(); })
      .def(
          KEY("watch"),
          [](const Object* object) { watched = GetObjectPtr<Object>(const_cast<Object*>(object)); })
      .def(KEY("is_watched_alive"), [] { return !watched.expired(); })
      .def(KEY("counts_of_first"),
           [](const ArrayObj* array) {
             return static_cast<int64_t>(First(array)->combined_ref_count);
           })
      .def(KEY("deleter_of_first"),
           [](const ArrayObj* array) { return reinterpret_cast<int64_t>(First(array)->deleter); })
      .def(KEY("read_name"),
           [](AnyView box, const Function& pause) { return CountSlowly(BoxIn(box)->name, pause); })
      .def(KEY("read_words"), ReadWords)
      .def(KEY("rewrite"), Rewrite)
      .def(KEY("pull"),
           [](const Function& source, int64_t times) {
             std::thread([&] {
               for (int64_t i = 0; i < times; ++i) source();
             }).join();
           })
      .def(KEY("call_until_exit"),
           [](const Function& f) { at_exit.thread = std::thread([f] { f(); }); });
}

}  // namespace
