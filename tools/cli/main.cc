// The `lockstep` command: its flags, and what its errors mean for the exit code.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "compiler/base/names.h"
#include "compiler/workers/job.h"
#include "harness/case/case.h"
#include "tools/cli/commands.h"
#include "tools/cli/scratch.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr char kVersion[] = "0.2.0";

// CLI11 would read 010 as octal, and a number that is too large as the largest.
CLI::Validator Decimal() {
  return {[](std::string& text) -> std::string {
            uint64_t number = 0;
            if (!absl::SimpleAtoi(text, &number))
              return "takes a whole number that is not negative, not " + text;
            text = absl::StrCat(number);
            return "";
          },
          ""};
}

// Declares one subcommand's flags.
class Subcommand {
 public:
  Subcommand(CLI::App& parent, const char* name, const char* help, Command* command, Flags& flags,
             Command*& chosen)
      : app(*parent.add_subcommand(name, help)), f_(flags) {
    // An inner subcommand's callback runs first, and wins.
    app.callback([command, &chosen] { chosen = chosen != nullptr ? chosen : command; });
    app.add_flag("--json", f_.json, "Print one JSON value on stdout");
  }

  template <typename T>
  Subcommand& Option(const char* name, T& value, const char* kind, const char* help) {
    CLI::Option* option = app.add_option(name, value, help)->type_name(kind);
    if (name[0] == '-') option->allow_extra_args(false);
    return *this;
  }
  Subcommand& List(const char* name, std::vector<std::string>& values, const char* help) {
    app.add_option(name, values, help)->type_name("A,B")->delimiter(',')->allow_extra_args(false);
    return *this;
  }
  template <typename T>
  Subcommand& Count(const char* name, T& value, int64_t least, int64_t most, const char* help) {
    app.add_option(name, value, help)
        ->type_name("N")
        ->transform(Decimal())
        ->check(CLI::Range(least, most).description(""));
    return *this;
  }
  Subcommand& Switch(const char* name, bool& value, const char* help) {
    app.add_flag(name, value, help);
    return *this;
  }
  Subcommand& OneOf(const char* name, const std::vector<std::string>& values) {
    app.get_option(name)->check(CLI::IsMember(values).description(""));
    return *this;
  }
  Subcommand& Require(const char* name) {
    app.get_option(name)->required();
    return *this;
  }
  Subcommand& Arguments(const char* name, int least, int most, const char* help) {
    app.add_option(name, f_.arguments, help)
        ->type_name("")
        ->expected(std::max(least, 1), most)
        ->required(least > 0);
    return *this;
  }

  Subcommand& Settings() {
    return Option("--backend", f_.backend, "NAME",
                  "auto, reference, sim, host, hip or cuda; for inductor and xla, cpu or cuda")
        .Option(
            "--target", f_.target, "NAME",
            "What to test: lockstep (its own compiler), inductor, onnxruntime, xla or cmd:PROGRAM")
        .Option("--python", f_.python, "PATH",
                "The Python that has the target (default: the wheel's own, or the one on PATH)")
        .Option("--preload", f_.preloads, "FILE.py",
                "Run this in the target's Python first, to add a backend or a pass")
        .Option("--set", f_.sets, "KEY=VALUE",
                "A setting, such as matrix_unit=sm90; `lockstep config` lists a target's")
        .Option("--inject", f_.inject, "FAULT",
                "Plant a bug in Lockstep's own compiler (see `lockstep faults`), or `none`");
  }
  Subcommand& Seed() {
    app.add_option("--seed", f_.seed, "Decides what is generated (default 0)")
        ->type_name("N")
        ->transform(Decimal());
    return *this;
  }
  Subcommand& Data() {
    return Option("--data", f_.data, "PATH",
                  "A file or folder outside its own that a case may read");
  }
  Subcommand& Inputs() {
    return Seed()
        .Data()
        .Option("--input", f_.inputs, "NAME=FILE.npy", "The value of an input")
        .Option("--dim", f_.dims, "NAME=N",
                "The size of a symbolic dimension of a .onnx or .pt2 model");
  }
  Subcommand& Timeout() {
    return Option("--timeout", f_.timeout, "TIME", "After this long, as in 90s, a check is a hang");
  }
  Subcommand& Suppress() {
    return Option("--suppress", f_.suppressions, "FILE", "Mute the known findings that it lists");
  }
  Subcommand& Jobs() {
    return Count("-j,--jobs", f_.jobs, 1, 4096, "Processes to use (default: one a core)");
  }
  Subcommand& Limit(const char* name, std::optional<double>& value, const char* help) {
    const auto read = [name, &value](const std::string& text) {
      const absl::StatusOr<double> number = ParseToleranceValue(name, text);
      if (!number.ok()) throw CLI::ValidationError(std::string(number.status().message()));
      value = *number;
    };
    app.add_option_function<std::string>(name, read, help)->type_name("X");
    return *this;
  }
  Subcommand& Oracles() {
    return Timeout()
        .Limit("--rtol", f_.rtol,
               "Floats may be off by atol + rtol * |expected|; not with --target lockstep")
        .Limit("--atol", f_.atol, "See --rtol. Of the two, one that is not given is 0")
        .Option("--memory", f_.memory, "SIZE",
                "Above this much resident memory, as in 8G, one check counts as a crash")
        .List("--oracle", f_.oracles,
              "What to compare: reference, reorder, partition, config, metamorphic, determinism, "
              "stages, steering, sizes, subprocess, cache, gradients, backends, emitted, builds; "
              "`doctor --target` lists another target's");
  }
  Subcommand& Generator() {
    return Seed()
        .Count("--nodes", f_.nodes, 1, 10000, "The exact number of ops in a case")
        .List("--ops", f_.ops, "Only these ops; with a target, also its own, as in aten::cummax")
        .List("--dtypes", f_.dtypes, "Only these dtypes");
  }
  Subcommand& Every() {
    return Count("--every", f_.every, 1, INT64_MAX,
                 "Of a program's calls, check one in N, and each with new shapes");
  }
  Subcommand& From() {
    return Option("--from", f_.from, "NAME", "Search only this graph, subsystem or pass");
  }

  CLI::App& app;

 private:
  Flags& f_;
};

void Declare(CLI::App& app, Flags& f, Command*& chosen) {
  const auto add = [&](CLI::App& parent, const char* name, const char* help, Command* command) {
    return Subcommand(parent, name, help, command, f, chosen);
  };
  constexpr const char* kModel = "A .case, .onnx, .pt2 or .mlir file";
  add(app, "fuzz", "Test a compiler on random graphs, and reduce and bisect what fails",
      FuzzCommand)
      .Settings()
      .Generator()
      .Oracles()
      .Jobs()
      .Option(
          "--time", f.time, "TIME",
          "How long to search, as in 30s, 10m or 8h. With no limit: 30s, or to the first finding")
      .Suppress()
      .Count("--cases", f.cases, 0, INT64_MAX, "How many cases, over all shards")
      .Count("--findings", f.findings, 1, INT64_MAX, "Stop at this many findings")
      .Option("--shard", f.shard, "I/N",
              "Take every Nth case, from number I (default: from a Slurm array or an indexed Job)")
      .Option("--mutate", f.mutate, "MODEL", "Mutate this model instead of generating")
      .Option("--guidance", f.guidance, "on|off",
              "Whether to mutate the cases that reached something new (default: with --corpus)")
      .OneOf("--guidance", {"on", "off"})
      .Option("--corpus", f.corpus, "DIR", "Start from the cases there, and add the new ones")
      .Data()
      .Switch("--no-triage", f.no_triage, "Keep failures as they are")
      .Switch("-v,--verbose", f.verbose,
              "List the ops and rules reached, and every reason for a skip")
      .Option(
          "-o,--out", f.out, "DIR",
          "The run's folder (default: a new one in lockstep-run/). A run that is there is resumed");
  add(app, "check", "Check cases, models, a run's findings, or the PyTorch or JAX program after --",
      CheckCommand)
      .Arguments(
          "MODEL", 0, -1,
          "A .case, .onnx, .pt2 or .mlir file, or a folder. In its place: -- python train.py")
      .Every()
      .Option("-o,--out", f.out, "DIR", "For a program: reduce each finding, and write it there")
      .Suppress()
      .Settings()
      .Inputs()
      .Oracles();
  add(app, "reduce",
      "Shrink a failing case, or the first failure of the PyTorch or JAX program after --",
      ReduceCommand)
      .Arguments("MODEL", 0, 1, kModel)
      .Every()
      .Settings()
      .Inputs()
      .Oracles()
      .Jobs()
      .Option("-o,--out", f.out, "FILE",
              "A .case, an .onnx, a .mlir, or a .cc with a regression test")
      .Require("--out")
      .Option("--test", f.test, "CMD", "Gets a candidate's path; exit 0 means still interesting")
      .Option("--time", f.time, "TIME", "Stop then, with the best case so far");
  CLI::App& bisect =
      add(app, "bisect",
          "Name the rewrite that makes a case, or the PyTorch or JAX program after --, fail",
          BisectCommand)
          .Arguments("MODEL", 0, 1, kModel)
          .Every()
          .Settings()
          .Inputs()
          .Oracles()
          .From()
          .app;
  add(bisect, "run", "Bisect the program after --: exit 0 is good, 125 is a skip, others are bad",
      BisectRunCommand)
      .Settings()
      .Timeout()
      .From();
  add(bisect, "start", "Begin a bisection by hand", BisectStartCommand).From();
  add(bisect, "good", "The last run passed", BisectGoodCommand);
  add(bisect, "bad", "The last run failed", BisectBadCommand);
  add(bisect, "skip", "The last run says nothing", BisectSkipCommand);
  add(bisect, "end", "Forget the bisection by hand", BisectEndCommand);
  add(bisect, "list", "Show the subsystems, passes and rules", BisectListCommand).Settings();
  add(app, "run", "Compile a model and run it", RunModelCommand)
      .Arguments("MODEL", 1, 1, kModel)
      .Settings()
      .Inputs()
      .Option("-o,--out", f.out, "DIR", "Write 0.npy, 1.npy, ... there");
  add(app, "compile", "Show or save a stage of Lockstep's own compiler", CompileCommand)
      .Arguments("MODEL", 1, 1, kModel)
      .Settings()
      .Inputs()
      .Option("--emit", f.emit, "STAGE", "graph, plan (default), kernel, hip, code-object or svg")
      .Option("--arch", f.arch, "NAME", "As in gfx942, the default for a code object, or sm_90")
      .Switch("--trace", f.trace, "List each pass with its changes and time, on stderr")
      .List("--dump", f.dumps, "Trace these passes, or `all`, with the IR before and after")
      .Option("-o,--out", f.out, "FILE", "Write it there");
  add(app, "gen", "Make one case", GenCommand)
      .Generator()
      .Count("--index", f.index, 0, INT64_MAX, "Which of the seed's cases")
      .Option("--bytes", f.bytes, "FILE", "Make it from an artifact of the pipeline fuzzer")
      .Option("-o,--out", f.out, "FILE", "Write it there");
  add(app, "convert", "Convert a .case, .onnx, .pt2 or .mlir to a .case, .onnx, .mlir or .cc test",
      ConvertCommand)
      .Arguments("MODEL", 1, 1, "A .case, an .onnx, a .mlir, or a .pt2 from torch.export")
      .Inputs()
      .Option("--set", f.sets, "KEY=VALUE", "A setting to record, or one of the case's to allow")
      .Option("--python", f.python, "PATH",
              "The Python that has torch, for a .pt2, or jax, for a .mlir")
      .Option("-o,--out", f.out, "FILE", "Its extension gives the format")
      .Require("--out");
  add(app, "merge", "Join the shards of a run", MergeCommand)
      .Arguments("DIR", 1, -1, "A run's folder")
      .Suppress()
      .Option("-o,--out", f.out, "DIR", "The joined run")
      .Require("--out");
  add(app, "report", "Write a run as an HTML page and as JUnit XML", ReportCommand)
      .Arguments("DIR", 1, 1, "A run's folder")
      .Suppress()
      .Option("-o,--out", f.out, "DIR", "Write report.html and junit.xml there instead");
  add(app, "promote", "Keep a finding as a regression test", PromoteCommand)
      .Arguments("CASE", 1, -1, "The findings' .case files")
      .Data()
      .Option("-o,--out", f.out, "PATH",
              "A folder or a .case file. Required, except in Lockstep's own source tree");
  add(app, "config", "Show each setting, its value and where that came from", ConfigCommand)
      .Settings()
      .Switch("-v,--verbose", f.verbose, "Explain each");
  add(app, "faults", "List the bugs that --inject can plant", FaultsCommand)
      .Arguments("FAULT", 0, -1, "Only these")
      .Generator()
      .Jobs()
      .Switch("--score", f.score, "Measure how well each is found, blamed and reduced")
      .Count("--seeds", f.seeds, 1, 1000, "How many seeds to score over (default 3)")
      .Option("--time", f.time, "TIME", "When to give up on one fault and seed (default 60s)");
  add(app, "probe", "Compare a GPU's matrix unit with Lockstep's model of it", ProbeCommand)
      .Option("--backend", f.backend, "NAME", "hip or cuda, or sim or host to emulate a unit")
      .OneOf("--backend", {"hip", "cuda", "sim", "host"})
      .Option("--set", f.sets, "KEY=VALUE", "A setting, such as matrix_unit=cdna3");
  add(app, "doctor", "Show what this machine can run, or whether a --target works", DoctorCommand)
      .Settings()
      .Timeout();
}

// Otherwise `--` only ends the flags, before a model whose name starts with a dash.
bool TakesProgram(const std::string& subcommand, const std::vector<std::string>& rest) {
  if (subcommand != "check" && subcommand != "bisect" && subcommand != "reduce") return false;
  const std::string extension = rest.empty() ? "" : ExtensionOf(rest[0]);
  return rest.empty() ||
         !(extension == ".case" || extension == ".onnx" || extension == ".pt2" ||
           extension == ".mlir" || (IsFolder(rest[0]) && FindProgram(rest[0]).empty()));
}

int ExitCodeOf(const absl::Status& status) {
  if (absl::IsCancelled(status)) return kExitInterrupted;
  if (absl::IsInvalidArgument(status) || absl::IsUnimplemented(status) || absl::IsNotFound(status))
    return kExitBadInput;
  return absl::IsInternal(status) ? kExitFinding : kExitEnvironment;
}

int Main(int argc, char** argv) {
  // `bazel run` starts a program elsewhere than its user is.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
      folder != nullptr && chdir(folder) != 0)
    return kExitEnvironment;
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  Flags flags;
  std::vector<std::string> words(argv + 1, argv + argc);
  flags.command_line = CommandLine(words);
  Command* chosen = nullptr;
  CLI::App app(
      "Finds miscompiles in tensor compilers, names the rewrite that caused each, and shrinks "
      "it.\n\n"
      "  lockstep check -- python train.py          Check a program's torch.compile or jax.jit\n"
      "  lockstep fuzz --target inductor --time 1h  Look for a compiler's bugs\n",
      "lockstep");
  app.footer(
      "Exit codes: 0 nothing wrong, 1 a finding, 2 bad usage or input, or too little judged, 3 the "
      "machine failed or lacks something, 130 interrupted.");
  app.set_version_flag("--version",
                       std::string("lockstep ") + kVersion + " (build " + BuildId() + ")");
  app.require_subcommand(1);
  Declare(app, flags, chosen);
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (!words.empty() && !words[0].starts_with("-") && std::ranges::count(names, words[0]) == 0) {
    Warn("unknown subcommand " + Quoted(words[0]) + DidYouMean(words[0], names) +
         " (`lockstep --help` lists them)");
    return kExitBadInput;
  }
  // What follows `--` is another program's command line.
  const auto dashes = std::find(words.begin(), words.end(), "--");
  if (dashes != words.end() && TakesProgram(words[0], {dashes + 1, words.end()})) {
    flags.program.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitClean : kExitBadInput;
  }
  const Scratch scratch;
  absl::StatusOr<int> result;
  try {
    result = chosen(flags);
  } catch (const std::bad_alloc&) {
    result = absl::ResourceExhaustedError("out of memory");
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    result = Unavailable("cannot write to stdout");
  if (result.ok()) return *result;
  Warn(result.status().message());
  return ExitCodeOf(result.status());
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) { return lockstep::Main(argc, argv); }
