#include "compiler/workers/job.h"

#include <link.h>
#include <sys/stat.h>

#include <span>

#include "absl/strings/escaping.h"
#include "compiler/base/hash.h"
#include "compiler/base/wire.h"
#include "compiler/codegen/generate.h"
#include "compiler/codegen/hip_text.h"

namespace lockstep {
namespace {

// The first object is the program itself.
int ReadBuildIdNote(dl_phdr_info* object, size_t, void* id) {
  const auto padded = [](size_t size) { return (size + 3) / 4 * 4; };
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const char* at = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    for (const char* end = at + segment.p_memsz;
         segment.p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
      const char* content = at + sizeof *note + padded(note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID)
        *static_cast<std::string*>(id) = absl::BytesToHexString({content, note->n_descsz});
      at = content + padded(note->n_descsz);
    }
  }
  return 1;
}

void SixDigitLiterals(std::vector<Kernel>& kernels) {
  for (Kernel& kernel : kernels) {
    for (Instruction& in : kernel.code) {
      if (in.kind != Instruction::Kind::kConstant || !IsFloat(in.dtype)) continue;
      const std::string digits = absl::StrCat(BitsToDouble(in.dtype, in.value));
      in.value =
          static_cast<int64_t>(BitsFromDouble(in.dtype, std::strtod(digits.c_str(), nullptr)));
    }
  }
}

std::string FindBuildId() {
  std::string id;
  dl_iterate_phdr(ReadBuildIdNote, &id);
  struct stat info = {};
  if (id.empty() && stat("/proc/self/exe", &info) == 0)
    id = absl::StrCat(info.st_ino, "-", info.st_size, "-", info.st_mtime);
  return id;
}

}  // namespace

absl::StatusOr<Module> GenerateModule(const Job& job) {
  LS_ASSIGN_OR_RETURN(const Faults faults, Faults::Parse(job.config.inject));
  Module module = {CodeSettings(job.config)};
  for (const KernelSpec& spec : job.specs) {
    std::vector<Kernel> candidates = GenerateCandidates(spec, module.config, faults);
    module.candidates.push_back(static_cast<int>(candidates.size()));
    for (Kernel& kernel : candidates) {
      if (kernel.blocks > INT32_MAX) return Unsupported("a kernel needs more than 2^31 blocks");
      kernel.name = absl::StrCat("k", module.kernels.size());
      module.kernels.push_back(std::move(kernel));
    }
  }
  if (job.toolchain.kind != Toolchain::Kind::kSim && faults(Fault::kSixDigitLiteral))
    SixDigitLiterals(module.kernels);
  return module;
}

absl::StatusOr<Module> RunJob(const Job& job) {
  LS_ASSIGN_OR_RETURN(Module module, GenerateModule(job));
  if (job.toolchain.kind == Toolchain::Kind::kSim) return module;
  LS_ASSIGN_OR_RETURN(module.binary, BuildBinary(job.toolchain, HipSource(module.kernels)));
  for (Kernel& kernel : module.kernels) kernel.code.clear();
  return module;
}

const std::string& BuildId() {
  static const auto* const id = new std::string(FindBuildId());
  return *id;
}

std::string CacheKey(Job job) {
  job.config = CodeSettings(job.config);
  if (Faults::Parse(job.config.inject).value_or(Faults())(Fault::kCacheKeyOmitsWaveSize))
    job.config.wave_size = 0;
  job.toolchain.search_path.clear();
  return Fingerprint(BuildId() + Encode(job));
}

}  // namespace lockstep
