# shellcheck shell=sh
# Programs that only the tests, the package check and the benchmarks need.

NO_CLUSTER=/etc/postgresql-common/createcluster.d/truepage-setup.conf

need_postgres() {
    for initdb in "$(pg_config --bindir 2>/dev/null)/initdb" /usr/lib/postgresql/*/bin/initdb initdb; do
        have "$initdb" && return
    done
    [ "$(family)" != other ] ||
        fail "the tests need PostgreSQL's server programs, initdb and postgres. Install them, then run make again:" \
            "Fedora  sudo dnf install postgresql-server" \
            "Arch    sudo pacman -S postgresql" \
            "macOS   brew install postgresql@17 && brew link postgresql@17"
    require_root_for postgresql
    say "the tests start a PostgreSQL server of their own, so none will be created or left running"
    apt_install postgresql-common
    as_root sh -c "mkdir -p ${NO_CLUSTER%/*} && echo 'create_main_cluster = false' >$NO_CLUSTER"
    trap 'as_root rm -f $NO_CLUSTER' EXIT
    apt_install postgresql
}

need_edges() {
    PATH=$PATH:/usr/sbin
    set --
    have nginx || set -- "$@" nginx
    have caddy || set -- "$@" caddy
    have node || set -- "$@" nodejs
    have npm || set -- "$@" npm
    if [ $# -gt 0 ]; then
        [ "$(family)" != other ] || fail "the tests need these. Install them, then run make again:" "$*"
        apt_install "$@"
    fi
    for server in "$@"; do
        case $server in nginx | caddy) ;; *) continue ;; esac
        [ -d /run/systemd/system ] || continue
        say "turning off the $server service that its package started; the tests run their own"
        as_root systemctl disable --now "$server"
    done
    clients=tests/drop_in/clients
    cmp -s $clients/package.json $clients/node_modules/.installed && return
    say "installing the npm packages of $clients/package.json"
    (cd $clients && npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error >&2) ||
        fail "npm could not install them."
    cp $clients/package.json $clients/node_modules/.installed
}

need_git() {
    have git && return
    [ "$(family)" != other ] || fail "the package check needs git. Install it, then run make again."
    apt_install git
}

need_benchmark_tools() {
    PATH=$PATH:/usr/sbin
    set --
    have nginx || set -- "$@" nginx
    have wrk || set -- "$@" wrk
    have node || set -- "$@" nodejs
    have npm || set -- "$@" npm
    [ $# -gt 0 ] || return 0
    [ "$(family)" != other ] || fail "the benchmarks need these. Install them, then run make again:" "$*"
    apt_install "$@"
    if [ "$1" = nginx ] && [ -d /run/systemd/system ]; then
        say "turning off the nginx service that its package started; the benchmarks run their own"
        as_root systemctl disable --now nginx
    fi
}
