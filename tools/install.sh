# shellcheck shell=bash
# Functions that install Debian packages and conda-forge programs on demand. Source this file.

# Lockstep looks for hipRTC here too (compiler/toolchain/locate.cc).
export XDG_DATA_HOME="${XDG_DATA_HOME:-$HOME/.local/share}"
programs="$XDG_DATA_HOME/lockstep"
missing_debian=()

# need_debian WHY PACKAGE...: notes the missing packages for install_debian.
need_debian() {
  local why=$1 package installed absent=()
  shift
  if ! command -v dpkg-query >/dev/null; then
    [[ -n "${LOCKSTEP_NO_INSTALL:-}" ]] && return
    echo "lockstep: this is not Debian. Install the packages that tools/bazel lists," \
      "then set LOCKSTEP_NO_INSTALL=1." >&2
    exit 3
  fi
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "$package installed" <<<"$installed" || absent+=("$package")
  done
  if ((${#absent[@]})); then
    echo "lockstep: missing ${absent[*]} (for $why)" >&2
    missing_debian+=("${absent[@]}")
  fi
}

install_debian() {
  ((${#missing_debian[@]})) && [[ -z "${LOCKSTEP_NO_INSTALL:-}" ]] || return 0
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  echo "lockstep: installing them with apt-get" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing_debian[@]}" >&2
  missing_debian=()
}

conda_program() { command -v micromamba || command -v mamba || command -v conda; }

# need_conda NAME WHY SPEC...: makes the environment $programs/NAME unless it is complete.
need_conda() {
  local prefix="$programs/$1" why=$2 tool
  shift 2
  [[ -e "$prefix/.complete" || -n "${LOCKSTEP_NO_INSTALL:-}" ]] && return
  if ! tool=$(conda_program); then
    echo "lockstep: $* (for $why) comes from conda-forge." \
      "Install micromamba, mamba or conda, then run this again." >&2
    exit 3
  fi
  echo "lockstep: installing $* from conda-forge into $prefix (for $why)" >&2
  rm -rf "$prefix"
  "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2
  touch "$prefix/.complete"
}
