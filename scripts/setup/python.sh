# shellcheck shell=sh
# The environment in .venv, at the pinned versions.

STAMP=.venv/installed-from

need_python() {
    # The path counts, because an environment stops working when its folder is moved.
    wanted="$(pwd -P) $(cat pyproject.toml requirements/dev.txt | cksum)"
    if [ -x .venv/bin/python ] && [ "$(cat $STAMP 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    venv_works || create_venv
    say "installing truepage and the packages of requirements/dev.txt into .venv"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check -r requirements/dev.txt -e . ||
        fail "pip could not install the packages; its reason is above."
    echo "$wanted" >$STAMP
}

new_enough() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

venv_works() { new_enough .venv/bin/python && .venv/bin/pip --version >/dev/null 2>&1; }

create_venv() {
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        if new_enough $python; then
            need_venv_module $python
            say "creating .venv with $($python --version)"
            $python -m venv --clear .venv
            return
        fi
    done
    if [ "$(family)" = other ] || ! have python3; then
        fail "truepage needs Python 3.11 or newer. Install it, then run make again:" \
            "Debian, Ubuntu  sudo apt-get install python3" \
            "Fedora, RHEL    sudo dnf install python3.12" \
            "Arch            sudo pacman -S python" \
            "macOS           brew install python"
    fi
    create_venv_with_fetched_python
}

need_venv_module() {
    "$1" -c 'import ensurepip' 2>/dev/null && return
    [ "$(family)" != other ] || fail "$1 lacks its venv and ensurepip modules. Install them, then run make again."
    apt_install "$1-venv"
}

# Ubuntu 22.04 has Python 3.10, and its python3.11 package is only a release candidate.
create_venv_with_fetched_python() {
    say "$(python3 --version) is too old; fetching Python 3.12 with uv, into your home folder"
    need_venv_module python3
    bootstrap=$(mktemp -d)
    python3 -m venv "$bootstrap"
    "$bootstrap/bin/pip" install --quiet --disable-pip-version-check uv
    "$bootstrap/bin/uv" venv --quiet --clear --seed --python 3.12 .venv ||
        fail "could not fetch Python. Install 3.11 or newer, then run make again."
    rm -rf "$bootstrap"
}
