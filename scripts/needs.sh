# shellcheck shell=bash
# Installs what the other scripts need. They source this file from the top of the checkout.

export PYTHONDONTWRITEBYTECODE=1
export CONVENE_CACHE=${CONVENE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/convene}

die() {
    echo "$*" >&2
    exit 1
}

# alone NAME COMMAND...: runs the command once no other script is doing the job of that name.
alone() {
    mkdir -p "$CONVENE_CACHE"
    (flock 9 && "${@:2}" 9>&-) 9>"$CONVENE_CACHE/$1.lock"
}

apt_get() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    alone apt "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" >/dev/null
}

# need_debian PACKAGE...: installs those that are missing. Without apt it can only list them.
need_debian() {
    if ! command -v apt-get >/dev/null; then
        echo "This needs your system's equivalents of these Debian packages: $*" >&2
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *" installed" ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing Debian packages: ${missing[*]}" >&2
    apt_get update
    apt_get install --no-install-recommends "${missing[@]}"
}

# need_conda COMMAND PACKAGE=VERSION: puts the command on PATH, from conda-forge.
# Without micromamba, any version that is already on PATH has to do.
need_conda() {
    local prefix=$CONVENE_CACHE/${2/=/-}
    if [[ ! -x $prefix/bin/$1 ]]; then
        if ! command -v micromamba >/dev/null; then
            command -v "$1" >/dev/null || die "This needs $2: install it, or micromamba to have it fetched."
            return
        fi
        echo "Installing $2 from conda-forge into $prefix" >&2
        micromamba create -qy -p "$prefix" -c conda-forge "$2" >/dev/null
    fi
    # Only that command goes on PATH, and not the interpreter that came with it.
    mkdir -p "$prefix/command"
    ln -sf "../bin/$1" "$prefix/command/"
    PATH=$prefix/command:$PATH
}

# need_unpacked COMMAND PACKAGE: puts one command of a Debian package on PATH, where installing the package
# would start a server.
need_unpacked() {
    PATH=$PATH:$CONVENE_CACHE/$2/usr/bin
    alone "$2" unpack_debian "$@" || die "This needs $1, which comes with $2."
}

unpack_debian() {
    command -v "$1" >/dev/null && return
    local prefix=$CONVENE_CACHE/$2
    echo "Unpacking $1 from Debian's $2 into $prefix" >&2
    mkdir -p "$prefix" && cd "$prefix" && apt_get update && alone apt apt-get -qq download "$2" 2>/dev/null &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x "./usr/bin/$1" && rm ./*.deb
}

has_node() {
    command -v npm >/dev/null && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'
}

# need_npm FOLDER: installs the folder's packages when its lock file has changed.
need_npm() {
    has_node || die "This needs Node.js 20 or later, with npm."
    [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] && return
    echo "Installing npm packages in $1" >&2
    (cd "$1" && npm ci --prefer-offline --no-audit --no-fund --loglevel=error >&2)
}

need_compiler() {
    need_debian gcc libc6-dev make autoconf automake pkgconf python3 libcurl4-openssl-dev libev-dev \
        libjansson-dev libmicrohttpd-dev libmimalloc-dev libpcre2-dev libpq-dev libsodium-dev libsqlite3-dev \
        libsystemd-dev libutf8proc-dev libyaml-dev
}

# Where the build for $SANITIZE goes.
build_folder() {
    case ${SANITIZE-} in
    "") echo build ;;
    thread) echo build/tsan ;;
    *) echo build/asan ;;
    esac
}

# build [MAKE ARGUMENT...]
build() {
    need_compiler
    make -s config.mk >/dev/null
    make -s -j"$(nproc)" "$@" >&2
}

# Builds the console if its sources have changed, for the next build to embed.
build_console() {
    need_npm web
    local page=web/console/dist/index.html
    [[ -f $page && -z $(find web \( -name node_modules -o -name dist \) -prune -o -type f -newer $page -print -quit) ]] && return
    echo "Building the console" >&2
    make -s console >/dev/null
}
