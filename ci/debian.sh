# shellcheck shell=bash
# Installs what conda-forge lacks. Source this file.

# need_debian WHY PACKAGE...
need_debian() {
  local why=$1 as_root=(env DEBIAN_FRONTEND=noninteractive)
  shift
  [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) == "$#" ]] && return
  echo "lockstep: installing $* with apt-get (for $why)" >&2
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}
