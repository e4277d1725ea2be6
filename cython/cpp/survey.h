// Finds the native objects that nothing holds but wrappers and one another, and what each owns.
//
// An object is opened, and its fields read, only when all its references are accounted for: by a
// wrapper that no call is using, or by an object opened before. No other thread can then be
// changing it. That rule never enters a native cycle, so the fields that Python defined, which C++
// does not know, are read regardless. An object with a single owner counts as a part of that owner.
#ifndef TETHER_CYTHON_SURVEY_H_
#define TETHER_CYTHON_SURVEY_H_

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "loans.h"
#include "wrapper.h"

namespace tether {

// The core's function that calls `visit(child, context)` for each object that an object owns,
// leaving out the fields before `first_offset`.
using ForEachOwned = void (*)(TVMFFIObject*, int64_t first_offset,
                              void (*visit)(TVMFFIObject*, void*), void* context);

struct Seed {
  Wrapper* wrapper;  // tied and not parked
  bool has_state;    // it may refer to Python objects
  int64_t
      python_fields;  // the offset of the first that Python defined and can hold an object, or 0
};

struct Node {
  TVMFFIObject* object;
  Wrapper* wrapper;  // nullable
  uint64_t counts;
  uint32_t accounted;
  bool is_open;
  bool leads_to_python;
  size_t first_edge, end_edge;

  // Native code cannot reach it but through the surveyed graph.
  bool IsEnclosed() const { return is_open && counts == kOneWeak + accounted; }
  bool operator==(const Node& other) const {
    return object == other.object && counts == other.counts && accounted == other.accounted &&
           first_edge == other.first_edge && end_edge == other.end_edge;
  }
};

// To a Python object, or else to another node.
struct Edge {
  PyObject** payload;
  PyObject* value;  // what `payload` held
  size_t node;

  bool operator==(const Edge& other) const {
    return payload == other.payload && value == other.value && node == other.node;
  }
};

// In the table's own order, every step of a collection would miss the cache.
inline std::vector<Wrapper*> WrappersByAddress() {
  std::vector<Wrapper*> tied;
  for (size_t slot = 0; slot < wrappers.capacity(); ++slot) {
    if (void* wrapper = wrappers.ValueAt(slot)) tied.push_back(static_cast<Wrapper*>(wrapper));
  }
  std::sort(tied.begin(), tied.end(), std::less<>());
  return tied;
}

class Survey {
 public:
  std::vector<Seed> seeds;
  std::vector<Node> nodes;
  std::vector<Edge> edges;

  // False if memory ran out.
  bool Run(ForEachOwned for_each_owned) {
    bool finished = true;
    try {
      Explore(for_each_owned);
    } catch (const std::bad_alloc&) {
      finished = false;
    }
    places_.Clear();
    return finished;
  }

  // Whether the graph is still as it was.
  bool Holds(ForEachOwned for_each_owned) const try {
    for (const Seed& seed : seeds) {
      if (seed.wrapper->handle == nullptr) return false;
    }
    Survey again;
    again.seeds = seeds;
    return again.Run(for_each_owned) && again.nodes == nodes && again.edges == edges;
  } catch (const std::bad_alloc&) {
    return false;
  }

 private:
  void Explore(ForEachOwned for_each_owned) {
    // A running call may be changing any object through reflection.
    const bool is_quiet = std::none_of(seeds.begin(), seeds.end(), [](const Seed& seed) {
      return seed.wrapper->pins != 0 && seed.wrapper->handle->type_index != kTVMFFIFunction;
    });
    nodes.reserve(seeds.size());
    places_.Reserve(seeds.size());
    for (const Seed& seed : seeds) {
      const size_t place = PlaceOf(seed.wrapper->handle);
      nodes[place].wrapper = seed.wrapper;
      nodes[place].leads_to_python = seed.has_state;
      if (seed.wrapper->pins == 0) Account(place);
    }
    size_t done = 0;
    while (done < opened_.size()) Read(opened_[done++], 0, for_each_owned);
    // The seeds are the first nodes.
    for (size_t place = 0; is_quiet && place < seeds.size(); ++place) {
      if (seeds[place].python_fields == 0 || nodes[place].is_open) continue;
      Open(place);
      Read(opened_[done++], seeds[place].python_fields, for_each_owned);
      while (done < opened_.size()) Read(opened_[done++], 0, for_each_owned);
    }
    for (auto place = opened_.rbegin(); place != opened_.rend(); ++place) {
      Node& node = nodes[*place];
      for (size_t i = node.first_edge; i < node.end_edge; ++i) {
        node.leads_to_python |= edges[i].payload != nullptr || nodes[edges[i].node].leads_to_python;
      }
    }
  }

  size_t PlaceOf(TVMFFIObject* object) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the table's values are words.
    void* found = places_.FindOrAdd(object, reinterpret_cast<void*>(nodes.size() + 1));
    if (found == nullptr) throw std::bad_alloc();
    const size_t place = reinterpret_cast<size_t>(found) - 1;
    if (place == nodes.size()) nodes.push_back({object, {}, Counts(object), 0, false, false, 0, 0});
    return place;
  }

  void Account(size_t place) {
    if (nodes[place].counts == kOneWeak + ++nodes[place].accounted) Open(place);
  }

  void Open(size_t place) {
    if (!nodes[place].is_open) opened_.push_back(place);
    nodes[place].is_open = true;
  }

  void Read(size_t place, int64_t first_offset, ForEachOwned for_each_owned) {
    nodes[place].first_edge = edges.size();
    for (parts_ = {nodes[place].object}; !parts_.empty();) {
      TVMFFIObject* part = parts_.back();
      parts_.pop_back();
      if (PyObject** payload = PayloadOf(part)) {
        edges.push_back({payload, *payload, 0});
      } else {
        for_each_owned(part, std::exchange(first_offset, 0), Visit, this);
      }
      if (is_out_of_memory_) throw std::bad_alloc();
    }
    nodes[place].end_edge = edges.size();
  }

  static void Visit(TVMFFIObject* child, void* context) {
    auto* self = static_cast<Survey*>(context);
    if (child->type_index == kTVMFFIStr || child->type_index == kTVMFFIBytes) return;
    try {
      if (Counts(child) == kUnique) return self->parts_.push_back(child);
      self->edges.push_back({nullptr, nullptr, self->PlaceOf(child)});
      self->Account(self->edges.back().node);
    } catch (const std::bad_alloc&) {
      self->is_out_of_memory_ = true;
    }
  }

  AddressTable places_;
  std::vector<size_t> opened_;
  std::vector<TVMFFIObject*> parts_;
  bool is_out_of_memory_ = false;
};

}  // namespace tether

#endif  // TETHER_CYTHON_SURVEY_H_
