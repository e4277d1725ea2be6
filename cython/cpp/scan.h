// Finds the native objects that a cycle may pass through, and that nothing else holds.
//
// Every cycle that Python's collector cannot see has a *suspect* on it: a native object that holds
// a Python one, a wrapper with state whose object is shared, or a wrapper through which Python may
// have closed a cycle. The scan starts from those alone, and follows Python's references and native
// ones in turn. So a graph that no suspect leads to is never read.
//
// Any thread may be changing or freeing a native object meanwhile. The scan therefore reads them
// from a Snapshot, and touches only those that the binding's own tables show to be alive. An object
// with one owner counts as a part of that owner, unless it may own a thread; each other one is a
// Node.
#ifndef TETHER_CYTHON_SCAN_H_
#define TETHER_CYTHON_SCAN_H_

#include <memory>
#include <utility>
#include <vector>

#include "binding_api.h"
#include "loans.h"
#include "wrapper.h"

namespace tether {

struct Node {
  TVMFFIObject* object;  // may dangle unless one of the next two is set
  Wrapper* wrapper;
  PyObject** payload;
  int32_t type_index;
  uint32_t holders;    // strong references other than the wrapper's
  uint32_t found = 0;  // how many of those the scan has seen
  uint32_t first_edge = 0, end_edge = 0;
  bool has_state = false;
  bool is_whole = false;     // all its edges were read
  bool is_live = false;      // something unseen holds it or a node that leads to it
  bool is_dead_end = false;  // it leads neither to Python nor to a cycle
  bool is_on_cycle = false;  // of native references alone, or between two such
  PyObject* shadow = nullptr;
};

class Scan {
 public:
  // `refers_to_python` tells whether a wrapper has attributes, slots or a class of its own.
  Scan(Snapshot* memory, int (*refers_to_python)(Wrapper*))
      : memory_(memory), refers_to_python_(refers_to_python) {}
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  ~Scan() {
    places_.Clear();
    seen_.Clear();
  }

  std::vector<Node> nodes;
  std::vector<uint32_t> edges;  // to nodes
  // The wrappers with state that are their objects' only holders. Python's collector can have them.
  std::vector<Wrapper*> unshared;

  // Other Python threads must be stopped. Unless `is_full`, the work is in proportion to the
  // suspects, and what lies further off counts as held from outside.
  void Run(Place from, bool is_full) {
    is_full_ = is_full;
    for (Place place = from; place < roster.size(); ++place) Consider(place);
    steps_left_ = is_full ? kMostSteps : 1024 + 64 * static_cast<int64_t>(nodes.size());
    if (is_full && !nodes.empty()) {
      // One of these may be garbage, and hold a wrapper that leads to a suspect.
      const size_t skipped = unshared.size() - std::min(unshared.size(), kMostUnsharedRoots);
      for (size_t i = skipped; i < unshared.size(); ++i) NodeOf(unshared[i]);
    }
    for (size_t read = 0; steps_left_ > 0 && (read < nodes.size() || !pending_.empty());) {
      if (read < nodes.size()) Read(read++);
      if (read == nodes.size()) FollowPython();
    }
    ListOwners();
    MarkCycles();
    MarkLive();
    MarkDeadEnds();
    ClearFalseSuspects();
  }

  Node* Find(const TVMFFIObject* object) {
    const auto place = reinterpret_cast<uintptr_t>(places_.Find(object));
    return place == 0 ? nullptr : &nodes[place - 1];
  }

  // Other code has run, so what was read is out of date.
  void Refresh() { memory_->Forget(); }

  // Whether the node has `own` references more than it had holders, and the edges to shadows that
  // it had. Its own thread may well have changed the others.
  bool IsUnchanged(const Node& node, uint32_t own) try {
    TVMFFIObject header;
    if (!memory_->Read(node.object, &header, sizeof(header)) ||
        static_cast<uint32_t>(header.combined_ref_count) != node.holders + own) {
      return false;
    }
    const auto first_from = [&](uint32_t edge) {
      while (edge < node.end_edge && nodes[edges[edge]].shadow == nullptr) ++edge;
      return edge;
    };
    uint32_t edge = first_from(node.first_edge);
    if (edge == node.end_edge) return true;
    steps_left_ = kMostSteps;
    Walk(node, [&](TVMFFIObject* child, const TVMFFIObject& /*header*/) {
      const Node* known = Find(child);
      if (edge < node.end_edge && known == &nodes[edges[edge]]) edge = first_from(edge + 1);
      return known != nullptr;
    });
    return edge == node.end_edge;
  } catch (const std::bad_alloc&) {
    return false;
  }

 private:
  static constexpr int64_t kMostSteps = int64_t{1} << 28;
  static constexpr size_t kMostUnsharedRoots = 1 << 16;
  // Unless the scan is full, one large container must not take all its steps.
  static constexpr int64_t kMostItems = 256;

  TETHER_INLINE void Consider(Place place) {
    if (roster.KindAt(place) == Roster::kPayload) {
      TVMFFIObject* holder = PayloadHolderAt(roster.At(place));
      if (StrongCount(holder) != 0) NodeOf(holder, holder->type_index, StrongCount(holder));
    } else if (roster.KindAt(place) == Roster::kWrapper && roster.At(place) != nullptr) {
      Wrapper* wrapper = WrapperAt(roster.At(place));
      if ((wrapper->flags & kMayCloseCycle) != 0) return NodeOf(wrapper);
      if (!HasState(wrapper)) return;
      const bool is_shared = IsParked(wrapper) || StrongCount(wrapper->handle) != 1;
      is_shared ? NodeOf(wrapper) : unshared.push_back(wrapper);
    }
  }

  // Most wrappers have no attributes, and the class of one shortly before them.
  TETHER_INLINE bool HasState(Wrapper* wrapper) {
    const PyTypeObject*& plain = plain_classes_[reinterpret_cast<uintptr_t>(Py_TYPE(wrapper)) % 61];
    if (wrapper->dict == nullptr && plain == Py_TYPE(wrapper)) return false;
    if (refers_to_python_(wrapper) != 0) return true;
    plain = Py_TYPE(wrapper);
    return false;
  }

  void NodeOf(Wrapper* wrapper) {
    TVMFFIObject* object = ObjectOf(wrapper);
    NodeOf(object, object->type_index, StrongCount(object));
  }

  uint32_t NodeOf(TVMFFIObject* object, int32_t type_index, uint32_t count) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the table's values are words.
    void* found = places_.FindOrAdd(object, reinterpret_cast<void*>(nodes.size() + 1));
    if (found == nullptr) throw std::bad_alloc();
    const auto place = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(found) - 1);
    if (place < nodes.size()) return place;
    auto* wrapper = static_cast<Wrapper*>(wrappers.Find(object));
    PyObject** payload = PayloadOf(object, type_index);
    if (wrapper != nullptr || payload != nullptr) count = StrongCount(object);
    const bool is_own = wrapper != nullptr && !IsParked(wrapper);
    nodes.push_back({object, wrapper, payload, type_index, count - (is_own ? 1 : 0)});
    nodes.back().has_state = wrapper != nullptr && HasState(wrapper);
    // Its deleter, or that of its wrapper, has begun.
    nodes.back().is_live = count == 0 || (wrapper != nullptr && Py_REFCNT(wrapper) == 0);
    return place;
  }

  // Where the object keeps its Python object, if it is in the roster.
  PyObject** PayloadOf(TVMFFIObject* object, int32_t type_index) {
    Payload* payload = PayloadIn(object, type_index);
    Place place = 0;
    if (payload == nullptr || !memory_->Read(&payload->place, &place, sizeof(place)))
      return nullptr;
    const bool is_member = place != 0 && place < roster.size() &&
                           roster.KindAt(place) == Roster::kPayload &&
                           roster.At(place) == &payload->place;
    return is_member ? payload->Slot() : nullptr;
  }

  // Calls `is_node(child, header)` for each reference of a node and of its parts. A child that is
  // no node is a part, unless it is shared. False if the walk was cut short.
  template <typename IsNode>
  bool Walk(const Node& node, IsNode is_node) {
    const int64_t stop = is_full_ ? 0 : std::max<int64_t>(0, steps_left_ - kMostItems);
    auto visit = [&](TVMFFIObject* child, const TVMFFIObject& header) {
      if (!is_node(child, header) && static_cast<uint32_t>(header.combined_ref_count) == 1) {
        parts_.emplace_back(child, header.type_index);
      }
    };
    parts_.assign(1, {node.object, node.type_index});
    while (!parts_.empty() && steps_left_ > stop) {
      const auto [part, type_index] = parts_.back();
      parts_.pop_back();
      steps_left_ -= 1 + memory_->ForEachOwned(
                             part, type_index, steps_left_ - stop,
                             [](TVMFFIObject* child, const TVMFFIObject& header, void* context) {
                               (*static_cast<decltype(visit)*>(context))(child, header);
                             },
                             &visit);
    }
    return steps_left_ > stop;
  }

  void Read(size_t place) {
    const Node node = nodes[place];
    if (node.is_live) return;
    nodes[place].first_edge = edges.size();
    const bool is_whole = Walk(node, [&](TVMFFIObject* child, const TVMFFIObject& header) {
      const auto count = static_cast<uint32_t>(header.combined_ref_count);
      if (count == 1 && header.deleter != DeleteThroughWrapper &&
          PayloadOf(child, header.type_index) == nullptr &&
          !memory_->MayShareWithThread(header.type_index)) {
        return false;
      }
      edges.push_back(NodeOf(child, header.type_index, count));
      ++nodes[edges.back()].found;
      return true;
    });
    nodes[place].is_whole = is_whole;
    nodes[place].end_edge = edges.size();
    if (node.payload != nullptr) Meet(*node.payload);
    if (node.has_state) pending_.push_back(node.wrapper);
  }

  // Looks for the wrappers by which a cycle could return to native code. Nothing is counted here:
  // Python's collector judges its own references.
  void FollowPython() {
    for (size_t next = 0; next < pending_.size() && steps_left_ > 0; ++next) {
      PyObject* object = pending_[next];
      items_left_ = is_full_ ? kMostSteps : kMostItems;
      globals_ = PyFunction_Check(object) ? PyFunction_GET_GLOBALS(object) : nullptr;
      Py_TYPE(object)->tp_traverse(object, Visit, this);
      if (is_out_of_memory_) throw std::bad_alloc();
    }
    pending_.clear();
  }

  static int Visit(PyObject* object, void* context) {
    auto* self = static_cast<Scan*>(context);
    try {
      if (object != self->globals_ || (self->is_full_ && !IsImported(object))) self->Meet(object);
    } catch (const std::bad_alloc&) {
      self->is_out_of_memory_ = true;
    }
    --self->steps_left_;
    return --self->items_left_ <= 0 || self->is_out_of_memory_;
  }

  // A module's globals lead to everything, and are no garbage.
  static bool IsImported(PyObject* globals) {
    PyObject* name = PyDict_GetItem(globals, name_key);
    PyObject* module = name != nullptr && PyUnicode_CheckExact(name)
                           ? PyDict_GetItem(PyImport_GetModuleDict(), name)
                           : nullptr;
    return module != nullptr && PyModule_Check(module) && PyModule_GetDict(module) == globals;
  }

  void Meet(PyObject* object) {
    if (Py_TYPE(object)->tp_dealloc == wrapper_destructor &&
        (static_cast<Wrapper*>(object)->flags & kTied) != 0) {
      return NodeOf(static_cast<Wrapper*>(object));
    }
    if (!PyObject_GC_IsTracked(object) || PyModule_Check(object)) return;
    if (!is_full_ && PyType_Check(object)) return;
    if (Py_REFCNT(object) > 1) {
      if (seen_.Find(object) != nullptr) return;
      if (seen_.FindOrAdd(object, object) == nullptr) throw std::bad_alloc();
    }
    pending_.push_back(object);
  }

  void MarkLive() {
    std::vector<uint32_t> stack;
    for (uint32_t place = 0; place < nodes.size(); ++place) {
      Node& node = nodes[place];
      // Opening a native cycle empties fields, which must not happen under a thread that uses them.
      node.is_live |= node.found != node.holders ||
                      (node.is_on_cycle && memory_->MayShareWithThread(node.type_index));
      if (node.is_live) stack.push_back(place);
    }
    while (!stack.empty()) {
      const Node& node = nodes[stack.back()];
      stack.pop_back();
      for (uint32_t edge = node.first_edge; edge < node.end_edge; ++edge) {
        if (!std::exchange(nodes[edges[edge]].is_live, true)) stack.push_back(edges[edge]);
      }
    }
  }

  void ListOwners() {
    owners_.resize(edges.size());
    end_of_owners_.resize(nodes.size());
    for (uint32_t place = 0, total = 0; place < nodes.size(); ++place) {
      end_of_owners_[place] = total;
      total += nodes[place].found;
    }
    for (uint32_t place = 0; place < nodes.size(); ++place) {
      for (uint32_t edge = nodes[place].first_edge; edge < nodes[place].end_edge; ++edge) {
        owners_[end_of_owners_[edges[edge]]++] = place;
      }
    }
  }

  // Takes away the nodes that have no edge out, or none in, until no such node is left. A node that
  // `stays` is never taken.
  template <typename Stays, typename Take>
  void Peel(bool from_leaves, Stays stays, Take take) {
    const auto edges_out = [](const Node& node) { return node.end_edge - node.first_edge; };
    std::vector<uint32_t> left(nodes.size()), stack;
    for (uint32_t place = 0; place < nodes.size(); ++place) {
      const Node& node = nodes[place];
      left[place] = (from_leaves ? edges_out(node) : node.found) + (stays(node) ? 1 : 0);
      if (left[place] == 0) stack.push_back(place);
    }
    while (!stack.empty()) {
      const uint32_t place = stack.back();
      stack.pop_back();
      Node& node = nodes[place];
      take(node);
      for (uint32_t i = 0; i < (from_leaves ? node.found : edges_out(node)); ++i) {
        const uint32_t next =
            from_leaves ? owners_[end_of_owners_[place] - 1 - i] : edges[node.first_edge + i];
        if (--left[next] == 0) stack.push_back(next);
      }
    }
  }

  void MarkCycles() {
    for (Node& node : nodes) node.is_on_cycle = true;
    for (const bool from_leaves : {false, true}) {
      Peel(
          from_leaves, [](const Node&) { return false; },
          [](Node& node) { node.is_on_cycle = false; });
    }
  }

  void MarkDeadEnds() {
    const auto may_go_on = [](const Node& node) {
      return node.has_state || node.payload != nullptr || !node.is_whole;
    };
    Peel(true, may_go_on, [](Node& node) { node.is_dead_end = true; });
  }

  // All that leads to such a node was seen, so no cycle was missed. It must not be opened: its
  // owner's destructor has yet to run. A dead end's wrapper is left to the caller, which frees it.
  void ClearFalseSuspects() {
    for (const Node& node : nodes) {
      if (node.wrapper != nullptr && !node.is_live && !node.is_on_cycle && !node.is_dead_end) {
        node.wrapper->flags &= ~kMayCloseCycle;
      }
    }
  }

  static inline PyObject* const name_key = PyUnicode_InternFromString("__name__");

  std::unique_ptr<Snapshot> memory_;
  int (*refers_to_python_)(Wrapper*);
  AddressTable places_, seen_;
  std::vector<std::pair<TVMFFIObject*, int32_t>> parts_;
  std::vector<PyObject*> pending_;
  std::vector<uint32_t> owners_, end_of_owners_;  // the edges, reversed
  const PyTypeObject* plain_classes_[61] = {};
  const PyObject* globals_ = nullptr;
  int64_t steps_left_ = 0, items_left_ = 0;
  bool is_full_ = false, is_out_of_memory_ = false;
};

}  // namespace tether

#endif  // TETHER_CYTHON_SCAN_H_
