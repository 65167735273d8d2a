#include "harness/report/picture.h"

#include "compiler/base/files.h"
#include "compiler/process/child.h"
#include "compiler/text/printer.h"

namespace lockstep {

absl::StatusOr<std::string> DrawGraph(const Graph& graph, const PictureOptions& options) {
  if (FindProgram("dot").empty())
    return Unavailable(
        "drawing needs Graphviz's dot on the PATH; install the package graphviz from your system "
        "or conda-forge (pip's has no dot)");
  std::string text = PrintDot(graph);
  for (const auto& [node, css_class] : options.classes)
    text.insert(text.rfind('}'), absl::StrCat("  n", node, " [class=\"", css_class, "\"];\n"));
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string file = folder.path() + "/graph.dot";
  LS_RETURN_IF_ERROR(WriteFile(file, text));
  LS_ASSIGN_OR_RETURN(const CommandResult dot,
                      RunCommand({"dot", "-Tsvg", "-Gid=" + options.id, "-Gbgcolor=transparent",
                                  "-Granksep=0.3", "-Nfontsize=10", "-Earrowsize=0.7", "-O", file},
                                 CurrentEnvironment(), options.timeout_seconds));
  if (dot.timed_out) return Unavailable("dot took more than ", options.timeout_seconds, " s");
  return dot.exit_code == 0 ? ReadFile(file + ".svg") : Unavailable("dot failed: ", dot.output);
}

}  // namespace lockstep
