// The primitive ops on estimates: one step of the baseline and of all perturbed runs together.

#include <algorithm>
#include <optional>

#include "compiler/reference/primitives.h"
#include "harness/bounds/noise.h"
#include "harness/bounds/tipping.h"

namespace lockstep {
namespace {

using enum ScalarOp;

Estimate Broadcasted(Estimate x, const Shape& shape) {
  x.mid = BroadcastTo(x.mid, shape);
  x.radius = BroadcastTo(x.radius, shape);
  for (Tensor& run : x.runs) {
    if (run.has_value()) run = BroadcastTo(run, shape);
  }
  return x;
}

// The baseline's operands as if they had no error.
std::vector<Enclosure> Points(const Estimates& in) {
  std::vector<Enclosure> points;
  for (const Estimate& x : in) {
    Enclosure& point = points.emplace_back(x.mid, x.radius.Clone());
    for (int64_t i = 0; i < x.mid.elements(); ++i) {
      if (x.radius_at(i) > kEitherZero && x.radius_at(i) != kOpen) point.set_radius(i, 0);
    }
  }
  return points;
}

// Three runs cannot try every order of integers that each hang on a close call or a tie.
Estimate OpenWhereUnsettled(Estimate x) {
  if (IsFloat(x.mid.dtype())) return x;
  x.radius = x.radius.Clone();
  for (int64_t i = 0; i < x.mid.elements(); ++i) {
    if (!x.IsSettled(i, kTippedOver)) x.set_radius(i, kOpen);
  }
  return x;
}

class Step {
 public:
  Step(const Graph& graph, const Node& node, Estimates in, const Rules& rules, uint64_t step,
       Hazards& hazards)
      : graph_(graph),
        node_(node),
        in_(std::move(in)),
        rules_(rules),
        format_(rules.format.And(Format::Of(node.type().dtype))),
        op_(node.op->scalar),
        pointwise_(node.kind() == OpKind::kPointwise),
        floats_(IsFloat(node.type().dtype)),
        step_(step),
        hazards_(hazards) {}

  Estimate Run() {
    for (Estimate& x : in_) x = pointwise_ ? Broadcasted(std::move(x), node_.type().shape) : x;
    if (node_.kind() == OpKind::kRank)
      in_[0] = Shuffled(OpenWhereUnsettled(in_[0]), node_.attrs.axis());
    const bool jumps = !in_.empty() && Jumps(node_, in_.back().mid.dtype());
    for (Estimate& x : in_) x = jumps ? WithSwings(std::move(x)) : x;
    const bool usual = std::exchange(rules_.usual, false);
    out_ = {Enclose({in_.begin(), in_.end()})};
    const Shape conventions = usual ? FollowConventions() : Shape{};
    hazards_.convention |= !conventions.empty();
    if (jumps) FindCloseCalls();
    if (pointwise_ && floats_ && op_ == kDiv && rules_.in_definition) TrustRuns();
    if (pointwise_ && op_ == kWhere && floats_) SmoothKinks();
    const bool rounds = Rounds();
    if (rounds && (node_.kind() == OpKind::kMatmul || node_.kind() == OpKind::kScan ||
                   (node_.kind() == OpKind::kReduce && op_ == kAdd)))
      sum_.emplace(node_, format_, in_, out_);
    for (int k = 0; k < kRuns; ++k) {
      const bool tipped = k >= kTippedUp && k <= kTippedOver;
      if (std::ranges::any_of(in_, [&](const Estimate& x) { return x.has_run(k); }) ||
          (k < kNoisyRuns && rounds) ||
          (tipped && (!close_.empty() || node_.kind() == OpKind::kRank)))
        out_.set_run(k, tipped ? Tipped(k, rounds) : Evaluate(in_, k, rounds));
    }
    out_.Doubt(conventions);
    if (!floats_ || (node_.kind() >= OpKind::kReshape && node_.kind() <= OpKind::kSliceUpdate))
      return std::move(out_);
    if (op_ == kMin || op_ == kMax || op_ == kWhere) ShowHiddenErrors();
    if (rounds && !pointwise_ && !sum_) {
      // Products and scatters are rare, and make do with a share of their worst case.
      Tensor amplitude = Enclose(Points(in_)).radius;
      for (int64_t i = 0; i < amplitude.elements(); ++i) amplitude.mutable_data<double>()[i] /= 4;
      Jitter(out_, amplitude, step_);
    }
    if (node_.kind() == OpKind::kMatmul) {
      const Tensor flushed = FlushedAway(in_[0].mid, in_[1].mid, out_.mid, format_);
      if (flushed.has_value()) Jitter(out_, flushed, step_);
    }
    out_.Tighten();
    if (format_.precision <= 24) {
      // A half-precision value may stay in an f32 register.
      const bool stored = !rules_.in_definition && node_.type().dtype != DType::kF16;
      // These are made from an exponential that is twice their size.
      if (op_ == kSinh || op_ == kCosh) DoubtNearOverflow(usual);
      if (op_ == kFma) OpenWhereOnlyFusingSaves();
      Confine(out_, format_, stored, ~step_);
    }
    return std::move(out_);
  }

 private:
  Enclosure Enclose(std::vector<Enclosure> operands) const {
    return EnclosePrimitive(graph_, node_, std::move(operands), rules_, hazards_);
  }

  bool LeavesOpen() const {
    const double* radii = out_.radius.data<double>();
    return std::find(radii, radii + out_.radius.elements(), kOpen) !=
           radii + out_.radius.elements();
  }

  // Gives open elements their usual value, where they have one. Returns those elements.
  Shape FollowConventions() {
    const bool moves = node_.kind() >= OpKind::kReshape && node_.kind() <= OpKind::kGather;
    if (moves || !LeavesOpen()) return {};
    rules_.usual = true;
    const Tensor strict = std::exchange(out_, {Enclose({in_.begin(), in_.end()})}).radius;
    Shape elements;
    for (int64_t i = 0; i < strict.elements(); ++i) {
      if (strict.data<double>()[i] == kOpen && out_.radius_at(i) != kOpen) elements.push_back(i);
    }
    return elements;
  }

  void DoubtNearOverflow(bool usual) {
    Shape elements;
    for (int64_t i = 0; i < out_.mid.elements(); ++i) {
      const double size = std::abs(out_.at(i).mid);
      if (size < format_.largest / 4 || size > format_.largest) continue;
      usual ? elements.push_back(i) : out_.set_radius(i, kOpen);
    }
    hazards_.convention |= !elements.empty();
    out_.Doubt(elements);
  }

  // No other target promises to fuse, and a product that has overflowed does not come back.
  void OpenWhereOnlyFusingSaves() {
    for (int64_t i = 0; i < out_.mid.elements(); ++i) {
      const double product = in_[0].at(i).mid * in_[1].at(i).mid;
      if (std::isfinite(product) && std::abs(product) > format_.largest &&
          product * in_[2].at(i).mid < 0)
        out_.set_radius(i, kOpen);
    }
  }

  // Whether the op makes errors of its own, in some element.
  bool Rounds() const {
    const OpKind kind = node_.kind();
    bool may = kind == OpKind::kMatmul || kind == OpKind::kScan;
    if (kind == OpKind::kReduce || pointwise_) may = op_ != kMin && op_ != kMax && op_ != kWhere;
    if (kind == OpKind::kScatter)
      may = node_.attrs.Text("combine") == "add" || node_.attrs.Text("combine") == "mul";
    if (pointwise_ && op_ == kCast && IsFloat(in_[0].mid.dtype())) {
      const Format before = rules_.format.And(Format::Of(graph_.type(node_.operands[0]).dtype));
      may = format_.precision < before.precision;
    }
    const double* radii = out_.radius.data<double>();
    return may && floats_ && std::any_of(radii, radii + out_.radius.elements(), [](double radius) {
             return radius > kEitherZero && radius != kOpen;
           });
  }

  // Those elements that are open only because of the operands' errors.
  void FindCloseCalls() {
    if (!LeavesOpen()) return;
    const Enclosure point = Enclose(Points(in_));
    for (int64_t i = 0; i < out_.mid.elements(); ++i) {
      if (out_.radius_at(i) != kOpen || point.radius_at(i) == kOpen) continue;
      if (op_ == kRem && in_[1].radius_at(i) >= std::abs(in_[1].at(i).mid)) continue;
      close_.resize(out_.mid.elements());
      close_[i] = true;
      out_.set_radius(
          i, op_ == kRem ? format_.epsilon() * std::abs(in_[0].at(i).mid) : point.radius_at(i));
    }
  }

  // A definition's divisor, such as the sum in a softmax, may be very noisy and yet never near
  // zero. If it is, the runs spread widely, unless they all divide 0.
  void TrustRuns() {
    if (!LeavesOpen()) return;
    const Enclosure point = Enclose(Points(in_));
    for (int64_t i = 0; i < out_.mid.elements(); ++i) {
      const bool may_be_nan =
          in_[0].at(i).mid == 0 && std::abs(in_[1].at(i).mid) <= in_[1].radius_at(i);
      if (out_.at(i).open() && std::isfinite(point.at(i).mid) && !may_be_nan)
        out_.set_radius(i, point.radius_at(i));
    }
  }

  // Where the two branches meet, as in a clamp, it matters little which is taken.
  void SmoothKinks() {
    Estimate& condition = in_[0];
    const Estimate given = condition;
    for (int k = kTippedUp; k <= kTippedOver; ++k) {
      if (!given.has_run(k)) continue;
      Tensor run = given.run(k).Clone();
      for (int64_t i = 0; i < run.elements(); ++i) {
        const Ball a = in_[1].at(i), b = in_[2].at(i);
        const double gap = std::abs(a.mid - b.mid);
        if (run.bits(i) == given.mid.bits(i) || a.open() || b.open() ||
            !(gap <= 1.25 * (a.radius + b.radius)))
          continue;
        run.set_bits(i, given.run(0).bits(i));
        out_.set_radius(i, std::max({out_.radius_at(i), a.radius - gap, b.radius - gap}));
      }
      condition.set_run(k, std::move(run));
    }
  }

  // Next to a kink, all runs may by chance take the side that has no error, as a relu's 0. They are
  // moved away from the other side, so that no later comparison takes them to have crossed it.
  void ShowHiddenErrors() {
    Shape hidden;
    for (int64_t i = 0; i < out_.mid.elements(); ++i) {
      const Ball ball = out_.at(i);
      if (!ball.exact() && !ball.open() && 4 * kMargin * out_.Spread(i) < ball.radius)
        hidden.push_back(i);
    }
    const Estimate before = out_;
    for (int k = 0; k < kRuns && !hidden.empty(); ++k) {
      if (k >= kNoisyRuns && !before.has_run(k)) continue;
      const Dither dither(step_, k);
      Tensor run = before.run(k).Clone();
      for (int64_t i : hidden) {
        const double radius = out_.radius_at(i), unit = dither(radius);
        run.mutable_data<double>()[i] += radius / kMargin *
                                         (op_ == kWhere ? unit
                                          : op_ == kMax ? -std::abs(unit)
                                                        : std::abs(unit));
      }
      out_.set_run(k, std::move(run));
    }
  }

  Tensor Evaluate(const Estimates& in, int k, bool rounds) const {
    if (sum_) return sum_->Run(k, Dither(step_, k));
    const bool on_floats = pointwise_ && floats_ && op_ != kWhere && IsFloat(in[0].mid.dtype());
    if (on_floats && op_ == kCast && !rounds) return in[0].run(k);
    if (on_floats) return NoisyPointwise(op_, format_, in, out_, k, Dither(step_, k));
    std::vector<Tensor> operands;
    for (const Estimate& x : in) operands.push_back(x.run(k));
    const Tensor run =
        EvaluatePrimitive({node_.op, {}, node_.attrs, {{"", out_.mid.type()}}}, operands);
    // An integer is rounded on its way to a float.
    return rounds && pointwise_
               ? NoisyPointwise(kCast, format_, {{{run, out_.radius}}}, out_, k, Dither(step_, k))
               : run;
  }

  Tensor Tipped(int k, bool rounds) const {
    // The op `sort_rank` is stable, but the ops that it helps to define need not be.
    if (node_.kind() == OpKind::kRank && rules_.in_definition) return TippedRanks(node_, in_[0], k);
    if (close_.empty()) return Evaluate(in_, k, rounds);
    if (node_.type().dtype == DType::kBool) {
      Tensor run = Evaluate(in_, k, rounds);
      for (int64_t i = 0; i < run.elements(); ++i) {
        if (close_[i]) run.set_bits(i, k == kTippedOver ? !out_.mid.bits(i) : k == kTippedUp);
      }
      return run;
    }
    Estimates pushed = in_;
    for (size_t j = 0; j < in_.size(); ++j) {
      // A remainder's quotient moves most if its operands move apart.
      const double sign = j == 0 || k == kTippedOver ? 1 : -1;
      pushed[j].set_run(k, Pushed(in_[j], k, close_, sign));
    }
    Tensor run = Evaluate(pushed, k, rounds);
    // Steps of equal size would cancel in a later sum, where one alone would not.
    const Dither dither(step_ + (uint64_t{1} << 32) * k, 0);
    for (int64_t i = 0; i < run.elements() && floats_; ++i) {
      double& value = run.mutable_data<double>()[i];
      const double step = value - out_.at(i).mid;
      if (close_[i] && std::isfinite(step))
        value += step * std::abs(dither(static_cast<double>(i)));
    }
    return run;
  }

  const Graph& graph_;
  const Node& node_;
  Estimates in_;
  Rules rules_;
  const Format format_;
  const ScalarOp op_;
  const bool pointwise_, floats_;
  const uint64_t step_;
  Hazards& hazards_;
  Estimate out_;
  std::vector<bool> close_;  // Empty if no element is a close call.
  std::optional<NoisySum> sum_;
};

}  // namespace

Estimate PerturbPrimitive(const Graph& graph, const Node& node, Estimates in, const Rules& rules,
                          uint64_t step, Hazards& hazards) {
  return Step(graph, node, std::move(in), rules, step, hazards).Run();
}

}  // namespace lockstep
