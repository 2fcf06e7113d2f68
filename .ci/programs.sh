# Sourced by .ci/run. Installs the programs that the tests need, unless they are there, and puts them on PATH.
# Needs Debian, root and micromamba.

programs="${XDG_CACHE_HOME:-$HOME/.cache}/tollcall-ci"

# debian PROGRAM:PACKAGE...
debian() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]})) || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# conda NAME SPEC... installs into $programs/NAME. The list of specs, written last, marks a finished install.
conda() {
  local prefix="$programs/$1"
  shift
  [[ -f "$prefix/specs" && "$(<"$prefix/specs")" == "$*" ]] && return 0
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/specs"
}

debian redis-server:redis-server prometheus:prometheus promtool:prometheus chromium:chromium git:git wget:wget \
  python3:python3-venv javac:default-jdk-headless mvn:maven
conda tools 'ollama=0.24.0=cpu*' 'docker-compose=5.5.1'

node_lts="$programs/node-26/node_modules/node/bin"
[[ -x "$node_lts/node" ]] || npm install --prefix "$programs/node-26" --no-audit --no-fund node@26

export PATH="$programs/tools/bin:$PATH"
