"""The system's own browsers, started so that they talk to nothing but this machine's loopback."""

import shutil

import pytest

_CHROMIUM_FLAGS = [
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_PREFERENCES = {
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}


def chromium(driver):
    program = _program("chromium", "chromium-browser", "google-chrome")
    return driver.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)


def firefox(driver):
    """This channel speaks WebDriver BiDi, so it needs no patched build."""
    program = _program("firefox-esr", "firefox")
    return driver.firefox.launch(
        channel="moz-firefox", executable_path=program, firefox_user_prefs=_FIREFOX_PREFERENCES
    )


def _program(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip(f"The console's tests need {names[0]} on the PATH (Debian: apt-get install {names[0]}).")
    return program
