#!/usr/bin/env bash
# Makes each named program available: scripts/fetch_tools.sh redis-server helm
#
# One that is already on the PATH is left alone. The rest come from conda-forge, else from the system's
# packages, and are linked into .tools/bin, which the Makefile puts on the PATH. Root is not needed.
set -euo pipefail

tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
PATH="$tools/bin:$PATH"

# program        conda-forge         Debian, Ubuntu    Homebrew
catalogue="
actionlint       actionlint          -                 actionlint
chromedriver     -                   chromium-driver   -
chromium         -                   chromium          -
curl             curl                curl              curl
docker-compose   docker-compose      -                 docker-compose
etcd             etcd                etcd-server       etcd
grpcurl          grpcurl             -                 grpcurl
helm             kubernetes-helm     -                 helm
kube-apiserver   kubernetes-server   -                 -
kubectl          kubernetes-client   -                 kubernetes-cli
node             nodejs              nodejs            node
npm              nodejs              npm               node
promtool         -                   prometheus        prometheus
redis-cli        redis-server        redis-tools       redis
redis-server     redis-server        redis-server      redis
valkey-server    valkey-server       valkey-server     valkey
"

has() { command -v "$1" >/dev/null; }

# Each source takes the program and its package. They are called in a condition, where `set -e` is off.
from_conda() {
    local conda prefix="$tools/conda/$2"
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return
    [ -x "$prefix/bin/$1" ] ||
        "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$2" || return
    ln -sf "$prefix/bin/$1" "$tools/bin/$1"
}

from_apt() {
    has apt-get || return
    # Installing a server's package would start it, and at every boot.
    if [ "$(id -u)" = 0 ] && [[ ! $2 =~ -server|prometheus ]]; then
        apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2"
    else
        unpack_debs "$@"
    fi
}

# Download the package and the dependencies that the system lacks, and run it from .tools.
unpack_debs() {
    local root="$tools/apt/$2" deb program
    local apt=(apt-get -qq -o Dir::State::lists="$tools/apt/lists" -o Dir::Cache="$root/cache" -o Debug::NoLocking=1)
    mkdir -p "$tools/apt/lists/partial" "$root/cache/archives/partial"
    "${apt[@]}" update && "${apt[@]}" install --download-only --reinstall --no-install-recommends "$2" || return
    for deb in "$root"/cache/archives/*.deb; do dpkg --extract "$deb" "$root" || return; done
    # Debian's launchers in usr/bin name absolute paths, so take the program behind one if it is there.
    program="$root/usr/lib/$1/$1"
    [ -x "$program" ] || program="$root/usr/bin/$1"
    [ -x "$program" ] || return
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
        "$(find "$root" -name '*.so*' -printf '%h\n' | sort -u | paste -sd:)" "$program" >"$tools/bin/$1"
    chmod +x "$tools/bin/$1"
}

from_brew() { has brew && brew install --quiet "$2"; }

fetch() {
    local program=$1 conda apt brew source
    read -r _ conda apt brew < <(grep "^$program " <<<"$catalogue") ||
        { echo "$0 does not know $program: add a line to its catalogue." >&2; return 1; }
    echo "Fetching $program"
    mkdir -p "$tools/bin"
    for source in conda apt brew; do
        if [ "${!source}" != - ] && "from_$source" "$program" "${!source}" && has "$program"; then return; fi
    done
    echo "Could not fetch $program. Put it on the PATH, or install micromamba and try again." >&2
    return 1
}

for program in "$@"; do has "$program" || fetch "$program"; done
