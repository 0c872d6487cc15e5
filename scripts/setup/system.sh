# shellcheck shell=sh
# Which system this is, and how to install on it.

say() { printf 'setup: %s\n' "$*" >&2; }

fail() {
    say "$1"
    shift
    for line in "$@"; do printf '         %s\n' "$line" >&2; done
    exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# Prints ubuntu, debian or other. Derivatives count as what they derive from.
family() {
    # shellcheck disable=SC1091
    case " $([ -r /etc/os-release ] && . /etc/os-release && echo "${ID:-} ${ID_LIKE:-}") " in
        *" ubuntu "*) echo ubuntu ;;
        *" debian "*) echo debian ;;
        *) echo other ;;
    esac
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        say "this needs root, so running: sudo $*"
        sudo "$@"
    fi
}

require_root_for() {
    [ "$(id -u)" = 0 ] || have sudo ||
        fail "this needs root, and there is no sudo. Run this as root, then run make again:" \
            "apt-get update && apt-get install $*"
}

apt_install() {
    require_root_for "$@"
    say "installing with apt: $*"
    if [ -z "${apt_is_current:-}" ]; then
        # One broken third-party source fails the update, yet rarely the install.
        as_root apt-get update -qq || say "apt-get update failed; trying with the lists that apt has"
        apt_is_current=yes
    fi
    apt_log=$(mktemp)
    if ! as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >"$apt_log"; then
        tail -n 20 "$apt_log" >&2
        fail "apt could not install $*. Its whole output is in $apt_log."
    fi
    rm -f "$apt_log"
}
