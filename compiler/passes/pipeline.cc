#include "compiler/passes/pipeline.h"

#include "compiler/autograd/autograd.h"
#include "compiler/autograd/functionalize.h"
#include "compiler/base/names.h"
#include "compiler/ir/definition.h"
#include "compiler/ir/rewriter.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rules.h"
#include "compiler/text/printer.h"

namespace lockstep {
namespace {

using PassFn = decltype(CustomPass::run);

bool SameNodes(const Graph& a, const Graph& b) {
  const auto same = [](const Node& x, const Node& y) {
    const bool same_data = x.kind() != OpKind::kConstant || x.data.data() == y.data.data() ||
                           Identical(x.data, y.data);
    return x.op == y.op && x.operands == y.operands && x.attrs == y.attrs && same_data;
  };
  return a.outputs == b.outputs && std::ranges::equal(a.nodes, b.nodes, same);
}

Types Interface(const Graph& graph) {
  Types types;
  for (int input : graph.Inputs()) types.push_back(graph.nodes[input].type());
  for (Value output : graph.outputs) types.push_back(graph.type(output));
  return types;
}

absl::StatusOr<Graph> OpenMeansUnwidened(const Graph& graph) {
  Rewriter rewriter(graph);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.is("mean")) {
      rewriter.Replace(i, node.op->decompose(rewriter.Begin(i, "u"), node.attrs));
    } else {
      rewriter.Keep(i);
    }
  }
  return rewriter.Finish();
}

absl::Status Decompose(Graph& graph, Gate&, const Context& context) {
  if (context.faults(Fault::kHalfMeanUnwidened)) {
    LS_ASSIGN_OR_RETURN(graph, OpenMeansUnwidened(graph));
  }
  const auto is_built_in = [](const Graph&, const Node& node) {
    return node.kind() != OpKind::kCustom && !node.op->lowered_whole;
  };
  LS_ASSIGN_OR_RETURN(graph, InlineDefinitions(graph, context.ops, "d", is_built_in));
  return absl::OkStatus();
}

absl::Status RunFunctionalize(Graph& graph, Gate&, const Context& context) {
  LS_ASSIGN_OR_RETURN(graph, Functionalize(graph, context.ops, context.faults));
  return absl::OkStatus();
}

absl::Status RunDifferentiate(Graph& graph, Gate&, const Context& context) {
  LS_ASSIGN_OR_RETURN(graph, Differentiate(graph, context.ops, context.faults));
  return absl::OkStatus();
}

absl::Status RunCustom(const CustomPass& pass, Graph& graph, Gate& gate, const Context& context) {
  const Graph before = graph;
  LS_RETURN_IF_ERROR(pass.run(graph, gate, context));
  LS_RETURN_IF_ERROR(Annotate(Verify(graph, context.ops), "broke the graph"));
  if (gate.allowed() == 0 && !SameNodes(before, graph))
    return Internal("changed the graph without asking the gate");
  if (Interface(before) != Interface(graph))
    return Internal("changed the graph's inputs or outputs");
  // What follows these phases knows only primitives, and what is lowered whole.
  return pass.phase == "pre_grad_passes" || gate.allowed() == 0 ? absl::OkStatus()
                                                                : Decompose(graph, gate, context);
}

class Pipeline {
 public:
  Pipeline(const Graph& source, const std::vector<CustomPass>& custom, const Context& context,
           const StageObserver& observer)
      : source_(source),
        training_(!source.GradientInputs().empty()),
        custom_(custom),
        context_(context),
        observer_(observer),
        graphs_{source} {}

  absl::StatusOr<Graphs> Run() {
    Graph& graph = graphs_.forward;
    Optional("dce", RemoveDeadCode, graph, context_);
    Rules("simplify_layers", graph, context_);
    Custom("pre_grad_passes", graph, context_);
    if (training_) {
      Step(*FindPass("functionalize"), RunFunctionalize, graph, context_, /*mandatory=*/true);
      Step(*FindPass("differentiate"), RunDifferentiate, graph, context_, /*mandatory=*/true);
    }
    Step(*FindPass("decompose"), Decompose, graph, context_, /*mandatory=*/true);
    Optional("constant_folding", FoldConstants, graph, context_);
    Rules("simplify", graph, context_);
    Optional("cse", MergeEqualNodes, graph, context_);
    Custom("joint_graph_passes", graph, context_);
    if (training_)
      Step(
          *FindPass("split"), [&](Graph&, Gate& gate, const Context&) { return Split(gate); },
          graph, context_, /*mandatory=*/true);
    PostGrad(graph, context_);
    if (graphs_.backward) PostGrad(*graphs_.backward, BackwardContext(context_));
    LS_RETURN_IF_ERROR(status_);
    return std::move(graphs_);
  }

 private:
  absl::Status Split(Gate& gate) {
    LS_ASSIGN_OR_RETURN(graphs_, SplitJoint(graphs_.forward, source_, gate, context_));
    return Verify(*graphs_.backward, context_.ops);
  }

  void PostGrad(Graph& graph, const Context& context) {
    Rules("simplify_views", graph, context);
    Optional("reuse_packed", ReusePacked, graph, context);
    Optional("sweep", RemoveDeadCode, graph, context);
    Optional("reinplace", Reinplace, graph, context);
    const Config& config = context.config;
    if (config.reorder_for_locality && (!training_ || config.reorder_for_locality_in_training))
      Optional("reorder_for_locality", ReorderForLocality, graph, context);
    Custom("post_grad_passes", graph, context);
  }

  void Optional(absl::string_view pass, const PassFn& run, Graph& graph, const Context& context) {
    Step(*FindPass(pass), run, graph, context, /*mandatory=*/false);
  }

  void Rules(absl::string_view pass, Graph& graph, const Context& context) {
    Optional(pass, std::bind_front(ApplyRules, std::cref(RulesOf(pass))), graph, context);
  }

  void Custom(absl::string_view phase, Graph& graph, const Context& context) {
    for (const CustomPass& pass : custom_) {
      if (pass.phase == phase)
        Step({pass.phase, EscapeSitePart(pass.name)}, std::bind_front(RunCustom, pass), graph,
             context, /*mandatory=*/false);
    }
  }

  void Step(const PassInfo& pass, const PassFn& run, Graph& graph, const Context& context,
            bool mandatory) {
    if (!status_.ok()) return;
    bool changed = false;
    status_ = context.Run(
        pass, [&] { return PrintGraphBriefly(graph); },
        [&](Gate& gate) {
          absl::Status status = run(graph, gate, context);
          changed = mandatory || gate.allowed() > 0;
          if (status.ok() && changed)
            status = Annotate(Verify(graph, context.ops), "broke the graph");
          // The source was valid, so an invalid graph is this pass's fault.
          const bool broke = absl::IsInvalidArgument(status) && !IsPastLimit(status);
          return broke ? Internal(status.message()) : status;
        });
    if (status_.ok() && changed && observer_) observer_(pass, graphs_);
  }

  const Graph& source_;
  const bool training_;
  const std::vector<CustomPass>& custom_;
  const Context& context_;
  const StageObserver& observer_;
  Graphs graphs_;
  absl::Status status_;
};

}  // namespace

Context BackwardContext(const Context& context) {
  Context backward = context;
  backward.graph += ".backward";
  return backward;
}

absl::StatusOr<Graphs> RunGraphPasses(const Graph& source, const std::vector<CustomPass>& custom,
                                      const Context& context, const StageObserver& observer) {
  for (const CustomPass& pass : custom) {
    if (pass.phase != "pre_grad_passes" && pass.phase != "joint_graph_passes" &&
        pass.phase != "post_grad_passes") {
      return Invalid("the pass ", Quoted(pass.name),
                     " needs a phase: pre_grad_passes, joint_graph_passes or post_grad_passes");
    }
    if (pass.name.empty() || FindPass(pass.name) != nullptr || !pass.run)
      return Invalid("a custom pass needs a function and a name of its own, not ",
                     Quoted(pass.name));
  }
  return Pipeline(source, custom, context, observer).Run();
}

}  // namespace lockstep
