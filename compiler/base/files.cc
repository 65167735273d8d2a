#include "compiler/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "compiler/base/reads.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// A wrong path is the caller's mistake; a full or failing disk is the machine's.
absl::Status FileError(const std::string& path, const char* action, int error) {
  const std::string message = absl::StrCat(path, ": cannot ", action, ": ", std::strerror(error));
  const bool machine = error == ENOSPC || error == EDQUOT || error == EIO || error == EFBIG;
  return machine ? Unavailable(message) : Invalid(message);
}

int WriteAndClose(int fd, absl::string_view content) {
  int error = 0;
  while (!content.empty() && error == 0) {
    const ssize_t written = write(fd, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  return close(fd) != 0 && error == 0 ? errno : error;
}

// As /dev/stdout, which leads to a plain file when the output is redirected.
bool NamesOpenFile(const std::string& path) {
  return path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/");
}

// Puts off the signals by which a user ends a process.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t ending;
    sigemptyset(&ending);
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&ending, number);
    pthread_sigmask(SIG_BLOCK, &ending, &before_);
  }
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

// Tools make folders that cannot be written to, and so cannot be emptied.
void MakeWritable(const std::string& folder) {
  chmod(folder.c_str(), S_IRWXU);
  for (const std::string& path : ListFolder(folder)) {
    if (struct stat info; lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode))
      MakeWritable(path);
  }
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit_bytes) {
  ReadLog::Note(path);
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return FileError(path, "read", errno);
  struct stat info = {};
  fstat(fd, &info);
  std::string content;
  bool too_large = info.st_size > limit_bytes;
  if (!too_large) content.reserve(info.st_size);
  int error = 0;
  for (char block[1 << 16]; !too_large && error == 0;) {
    const ssize_t count = read(fd, block, sizeof block);
    if (count == 0) break;
    if (count > 0) content.append(block, count);
    if (count < 0 && errno != EINTR) error = errno;
    too_large = std::ssize(content) > limit_bytes;
  }
  close(fd);
  if (error != 0) return FileError(path, "read", error);
  if (too_large)
    return Invalid(path, ": the file is larger than the limit of ", limit_bytes, " bytes");
  return content;
}

absl::Status WriteFile(const std::string& path, absl::string_view content) {
  // Renaming onto /dev/stdout or a pipe would replace it.
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && (!S_ISREG(old.st_mode) || NamesOpenFile(path))) {
    const int fd = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    const int error = fd < 0 ? errno : WriteAndClose(fd, content);
    return error == 0 ? absl::OkStatus() : FileError(path, "write", error);
  }
  LS_RETURN_IF_ERROR(MakeFolders(FolderOf(path)));
  const Uninterrupted until_renamed;
  const std::string partial = absl::StrCat(path, ".", syscall(SYS_gettid), ".partial");
  const int fd = open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (fd < 0) return FileError(path, "write", errno);
  // A private file stays private.
  if (exists) fchmod(fd, (old.st_mode & 0777) | S_IWUSR);
  int error = WriteAndClose(fd, content);
  if (error == 0 && rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return absl::OkStatus();
  unlink(partial.c_str());
  return FileError(path, "write", error);
}

absl::Status MakeFolders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? FileError(path, "make the folder", error.value()) : absl::OkStatus();
}

bool FileExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool SameFile(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator it(path, error), end; !error && it != end; it.increment(error)) {
    paths.push_back(it->path().string());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::string FolderOf(const std::string& path) {
  const std::string folder = fs::path(path).parent_path().string();
  return folder.empty() ? "." : folder;
}

std::string FileNameOf(const std::string& path) { return fs::path(path).filename().string(); }

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(fs::path(path).extension().string());
}

std::string AbsolutePath(const std::string& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal().string();
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create(const std::string& parent) {
  std::error_code error;
  // The command sets it for a user's program, whose TMPDIR it leaves alone.
  const char* given = std::getenv("LOCKSTEP_TEMPORARY_FOLDER");
  std::string path = !parent.empty()    ? parent
                     : given != nullptr ? given
                                        : fs::temp_directory_path(error).string();
  if (error) return Unavailable("there is no folder for temporary files: ", error.message());
  path = fs::absolute(path + "/lockstep-XXXXXX", error).string();
  if (mkdtemp(path.data()) == nullptr) return Unavailable(path, ": ", std::strerror(errno));
  return TemporaryFolder(std::move(path));
}

TemporaryFolder::TemporaryFolder(TemporaryFolder&& other) noexcept
    : path_(std::exchange(other.path_, "")) {}

TemporaryFolder::~TemporaryFolder() {
  // A child that has just been killed may still add a file.
  constexpr int kAttempts = 10;
  for (int attempt = 0; attempt < kAttempts && !path_.empty(); ++attempt) {
    std::error_code error;
    fs::remove_all(path_, error);
    if (!error) return;
    MakeWritable(path_);
    usleep(attempt * 10'000);
  }
}

}  // namespace lockstep
