# shellcheck shell=bash
# Installs conda-forge's packages on demand, for this user alone. Source this file.

# Lockstep looks for hipRTC here too (compiler/toolchain/rocm.cc).
export XDG_DATA_HOME="${XDG_DATA_HOME:-$HOME/.local/share}"
programs="$XDG_DATA_HOME/lockstep"

conda_program() {
  type -P micromamba || type -P "${MAMBA_EXE:-mamba}" || type -P "${CONDA_EXE:-conda}"
}

# need_conda NAME WHY SPEC...: makes the environment $programs/NAME unless it has just those SPECs.
need_conda() {
  local prefix="$programs/$1" why=$2 tool
  shift 2
  [[ -e "$prefix/.complete" && "$(<"$prefix/.complete")" == "$*" ]] && return
  if ! tool=$(conda_program); then
    echo "lockstep: $* (for $why) comes from conda-forge." \
      "Install micromamba, mamba or conda, none of which needs root, then run this again." >&2
    exit 3
  fi
  echo "lockstep: installing $* from conda-forge into $prefix (for $why)" >&2
  rm -rf "$prefix"
  "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 || exit 3
  echo "$*" >"$prefix/.complete"
}
