#include "harness/adapters/python.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

struct File {
  const char* path;
  const char* text;
};

constexpr File kFiles[] = {
#include "harness/adapters/python_files.inc"
};

}  // namespace

absl::StatusOr<std::string> FindPython(const std::string& given) {
  if (const char* usual = std::getenv("LOCKSTEP_PYTHON"); given.empty() && usual && *usual)
    return FindPython(usual);
  for (const std::string& name :
       given.empty() ? std::vector<std::string>{"python3", "python"} : std::vector{given}) {
    if (const std::string found = FindProgram(name); !found.empty()) return found;
  }
  if (given.empty()) return Unavailable("there is no python3 on the PATH; name one with --python");
  return Unavailable("--python: cannot run ", Quoted(given),
                     "; give a path such as ENV/bin/python");
}

absl::StatusOr<Environment> UnpackPython(const std::string& folder) {
  std::string path = folder + "/python";
  for (const File& file : kFiles) LS_RETURN_IF_ERROR(WriteFile(path + "/" + file.path, file.text));
  if (const char* old = std::getenv("PYTHONPATH"); old != nullptr && *old != '\0')
    absl::StrAppend(&path, ":", old);
  // Otherwise `-m` puts the user's folder first, where a torch.py or a checkout may lie.
  return Environment{{"PYTHONPATH", path}, {"PYTHONSAFEPATH", "1"}};
}

absl::StatusOr<Case> ReadTorchExport(const std::string& path, const std::string& python,
                                     const std::vector<std::string>& dims,
                                     const std::function<bool()>& should_stop) {
  if (!FileExists(path)) return ReadFile(path).status();
  LS_ASSIGN_OR_RETURN(const std::string program, FindPython(python));
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  LS_ASSIGN_OR_RETURN(Environment environment, UnpackPython(folder.path()));
  environment.merge(CurrentEnvironment());
  const std::string converted = folder.path() + "/model.case";
  std::vector<std::string> command = {program, "-m", "lockstep_adapter.pt2", AbsolutePath(path),
                                      converted};
  for (const std::string& dim : dims) command.push_back("--dim=" + dim);
  LS_ASSIGN_OR_RETURN(const CommandResult run, RunCommand(command, environment, 1e9, should_stop));
  if (run.timed_out) return absl::CancelledError("interrupted");
  const absl::string_view said = absl::StripAsciiWhitespace(run.output);
  if (run.exit_code == 2) return Invalid(said);
  if (run.exit_code != 0) return Unavailable(said.empty() ? "the converter was killed" : said);
  return ReadCase(converted);
}

}  // namespace lockstep
