"""The system's Firefox, in German. Playwright drives only a build of its own, so this speaks
Marionette, Firefox's own protocol: each message is JSON, after its length and a colon."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.programs import absent

_PREFERENCES = {
    "marionette.port": 0,  # Any free one, which Firefox then writes into the profile.
    "network.dns.disabled": True,
    "intl.locale.requested": "de",
    "intl.accept_languages": "de-DE",
}


class Firefox:
    """The few methods of Playwright's page that the tests of both browsers use."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # The greeting.
        self._call("NewSession")

    def goto(self, url):
        self._call("Navigate", url=url)

    def evaluate(self, function, argument=None):
        # Only the page's own scope sees the constants of its scripts.
        script = "return window.eval(arguments[0])"
        code = f"({function})({json.dumps(argument)})"
        return self._call("ExecuteScript", script=script, args=[code])["value"]

    def type(self, selector, text):
        found = self._call("FindElement", using="css selector", value=selector)["value"]
        self._call("ElementSendKeys", id=next(iter(found.values())), text=text)

    def _call(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@contextmanager
def german_firefox(profile):
    """`profile` is an empty folder."""
    program = shutil.which("firefox-esr") or shutil.which("firefox") or absent("Firefox")
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    process = subprocess.Popen(
        [program, "--headless", "--marionette", "--no-remote", "--profile", profile],
        env=os.environ | {"HOME": str(profile), "TZ": "Europe/Berlin"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
        while not (port.exists() and port.read_text()):
            assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
            time.sleep(0.05)
        with (
            socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=120) as link,
            link.makefile("rwb") as stream,
        ):
            firefox = Firefox(stream)
            firefox.goto("about:blank")
            if firefox.evaluate("() => (1.5).toLocaleString()") != "1,5":
                absent("Firefox's German language pack")
            yield firefox
    finally:
        process.terminate()
        process.wait()
