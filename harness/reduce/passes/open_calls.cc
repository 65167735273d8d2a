// Passes that shrink the calls of an open graph: their number, shapes, attributes and values.

#include <algorithm>
#include <numeric>

#include "harness/reduce/passes/open.h"

namespace lockstep {
namespace {

constexpr int64_t kMostElementsToCount = 64;

// From the largest.
std::vector<int64_t> SizesAbove(int64_t least, OpenGraph graph, bool in_steps) {
  std::set<int64_t, std::greater<>> sizes;
  for (const OpenCall& call : graph.calls) {
    for (const auto& [name, argument] : call)
      sizes.insert(argument.type.shape.begin(), argument.type.shape.end());
  }
  for (OpenStep& step : graph.steps) {
    if (in_steps)
      ForEachTerm(step.arguments, [&](OpenTerm& t) { sizes.insert(t.integer().value_or(0)); });
  }
  return {sizes.begin(), sizes.lower_bound(least)};
}

// A layout without gaps keeps the order of its axes, and stays without gaps. Any other has room for
// the smaller shape as it is.
void Relayout(std::vector<OpenTerm>& strides, const Shape& before, const Shape& after) {
  if (strides.size() != before.size()) return;
  std::vector<size_t> axes(before.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {},
                    [&](size_t axis) { return std::pair(strides[axis].integer(), ~axis); });
  std::vector<OpenTerm> dense = strides;
  int64_t old_step = 1, new_step = 1;
  for (const size_t axis : axes) {
    if (before[axis] > 1 && strides[axis].integer() != old_step) return;
    dense[axis] = OpenTerm::Integer(new_step);
    old_step *= before[axis];
    new_step *= after[axis];
  }
  strides = std::move(dense);
}

Case Resized(Case c, bool in_steps, const std::function<int64_t(int64_t)>& smaller) {
  const auto shrink = [&](OpenTerm& term) {
    if (term.integer() > 1) term.text = OpenTerm::Integer(smaller(*term.integer())).text;
  };
  for (OpenStep& step : c.open->steps) {
    step.declared.clear();
    if (in_steps) ForEachTerm(step.arguments, shrink);
  }
  for (auto& [name, region] : c.open->regions) {
    for (OpenStep& step : region.steps) {
      if (in_steps) ForEachTerm(step.arguments, shrink);
    }
  }
  for (OpenCall& call : c.open->calls) {
    for (auto& [name, argument] : call) {
      if (argument.number && in_steps) shrink(*argument.number);
      const Shape before = argument.type.shape;
      Shape& shape = argument.type.shape;
      for (int64_t& size : shape) size = size > 1 ? smaller(size) : size;
      if (shape == before) continue;
      if (argument.data.has_value())
        argument.data = argument.data.ReadStrided(shape, DenseStrides(before), 0);
      for (OpenTerm& attribute : argument.attributes) {
        if (attribute.key == "strides") Relayout(attribute.items, before, shape);
      }
    }
  }
  return c;
}

}  // namespace

Moves DropCalls(const Subject& subject) {
  const auto count = static_cast<int>(subject.whole().open->calls.size());
  return {count, true, [&subject, count](int begin, int end) -> std::optional<Case> {
            if (end - begin == count) return std::nullopt;
            Case c = subject.whole();
            c.open->calls.erase(c.open->calls.end() - end, c.open->calls.end() - begin);
            for (OpenStep& step : c.open->steps) step.declared.clear();
            return c;
          }};
}

Moves ReplaceSizes(int64_t to, bool in_steps, const Subject& subject) {
  return RangesOf(SizesAbove(to, *subject.whole().open, /*in_steps=*/false),
                  [&subject, to, in_steps](const std::vector<int64_t>& sizes) {
                    return Resized(subject.whole(), in_steps, [&](int64_t size) {
                      return std::ranges::count(sizes, size) > 0 ? to : size;
                    });
                  });
}

// With `in_steps` its multiples go along, since a reshape may tie them to it.
Moves HalveSizes(bool in_steps, const Subject& subject) {
  return EachOf(SizesAbove(3, *subject.whole().open, in_steps), [&subject, in_steps](int64_t unit) {
    return Resized(subject.whole(), in_steps, [&](int64_t size) {
      return size == unit || (in_steps && size % unit == 0) ? size / unit * (unit - unit / 2)
                                                            : size;
    });
  });
}

Moves DropAttributes(const Subject& subject) {
  using Place = std::pair<std::string, std::string>;  // A key, and an input that has it.
  std::set<Place> places;
  for (const OpenCall& call : subject.whole().open->calls) {
    for (const auto& [name, argument] : call) {
      for (const OpenTerm& attribute : argument.attributes) places.emplace(attribute.key, name);
    }
  }
  return RangesOf(std::vector(places.begin(), places.end()), [&](const std::vector<Place>& some) {
    Case c = subject.whole();
    for (OpenCall& call : c.open->calls) {
      for (const Place& place : some)
        std::erase_if(call[place.second].attributes,
                      [&](const OpenTerm& attribute) { return attribute.key == place.first; });
    }
    return c;
  });
}

// 1, 2, 3, ... are easy to follow, and unlike ones they show which element went where.
Moves CountUp(const Subject& subject) {
  return RangesOf(subject.whole().open->inputs, [&](const std::vector<std::string>& inputs) {
    Case c = subject.whole();
    for (OpenCall& call : c.open->calls) {
      for (const std::string& name : inputs) {
        OpenArgument& argument = call[name];
        const TensorType& type = argument.type;
        if (argument.number || !IsFloat(type.dtype) || type.elements() > kMostElementsToCount)
          continue;
        std::vector<double> numbers(type.elements());
        std::iota(numbers.begin(), numbers.end(), 1);
        argument.data = Tensor::OfDoubles(type, numbers);
        argument.held.clear();
      }
    }
    return c;
  });
}

// So any other dtype in a reduced case is one that the failure needs.
Moves InF32(const Subject& subject) {
  std::set<DType> dtypes;
  for (const auto& [name, argument] : subject.whole().open->calls[0]) {
    if (argument.data.has_value() && argument.type.dtype != DType::kF32)
      dtypes.insert(argument.type.dtype);
  }
  return RangesOf(std::vector(dtypes.begin(), dtypes.end()), [&](const std::vector<DType>& some) {
    Case c = subject.whole();
    for (OpenStep& step : c.open->steps) step.declared.clear();
    for (OpenCall& call : c.open->calls) {
      for (auto& [name, argument] : call) {
        if (!argument.data.has_value() || std::ranges::count(some, argument.type.dtype) == 0)
          continue;
        std::vector<double> numbers(argument.data.elements());
        for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = argument.data.AsDouble(i);
        argument.type.dtype = DType::kF32;
        argument.data = Tensor::OfDoubles({DType::kF32, argument.data.shape()}, numbers);
        argument.held.clear();
      }
    }
    return c;
  });
}

}  // namespace lockstep
