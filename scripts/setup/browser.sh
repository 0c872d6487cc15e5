# shellcheck shell=sh
# A Chromium whose sandbox works, and a font: without one, text has no size and pages lay out wrongly.

CHROME_PACKAGE=https://dl.google.com/linux/direct/google-chrome-stable_current_amd64.deb

need_browser() {
    have_browser && return
    case $(family) in
        debian) apt_install chromium-headless-shell chromium-sandbox fonts-liberation ;;
        ubuntu) install_browser_on_ubuntu ;;
        *) fail "truepage needs Chromium or Chrome on PATH. Install one, then run make again:" \
            "Fedora  sudo dnf install chromium liberation-sans-fonts" \
            "Arch    sudo pacman -S chromium ttf-liberation" \
            "macOS   brew install --cask google-chrome" ;;
    esac
    have_browser || fail "the browser was installed, but does not start."
}

# The tests render with the headless shell and with the full browser, which Debian packages apart.
need_both_browsers() {
    need_browser
    [ "$(family)" != debian ] || need_programs "the tests need" chromium-headless-shell chromium
}

# It is run, not just found: Ubuntu's chromium-browser is there even when the snap behind it is not.
have_browser() {
    for browser in chromium-headless-shell chrome-headless-shell headless_shell chromium chromium-browser \
        google-chrome-stable google-chrome chrome /Applications/Chromium.app/Contents/MacOS/Chromium \
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
        "$browser" --version >/dev/null 2>&1 && return
    done
    return 1
}

# Ubuntu packages Chromium only as a snap, which containers cannot run. Since 23.10 it also denies the sandbox's
# user namespaces to any browser without an AppArmor profile, which rules out an unpacked download. It ships a
# profile for Google's package, and the snap makes its own.
# https://chromium.googlesource.com/chromium/src/+/main/docs/security/apparmor-userns-restrictions.md
install_browser_on_ubuntu() {
    if [ "$(dpkg --print-architecture)" = amd64 ]; then
        install_google_chrome
    elif [ -S /run/snapd.socket ]; then
        require_root_for chromium-browser
        say "installing the chromium snap"
        as_root snap install chromium
        PATH=$PATH:/snap/bin
    else
        fail "Ubuntu's Chromium is a snap, and snapd is not running here. Do one of these, then run make again:" \
            "sudo apt-get install snapd && sudo snap install chromium" \
            "put another Chromium or Chrome on PATH" \
            "in a container, use a Debian image"
    fi
}

install_google_chrome() {
    say "Ubuntu's Chromium is a snap, so downloading Google Chrome; it adds Google's apt source for its updates"
    download=$(mktemp -d)
    chmod 755 "$download" # apt reads it as its own user
    python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' \
        $CHROME_PACKAGE "$download/chrome.deb" 2>/dev/null ||
        fail "could not download $CHROME_PACKAGE. Install Chrome or Chromium, then run make again."
    apt_install "$download/chrome.deb" fonts-liberation
    rm -rf "$download"
}
