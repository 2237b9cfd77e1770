"""Runs `samewire record`: a mitmproxy of its own, with only the addons that recording needs.

Each of mitmdump's other addons costs time on every hook, so they are loaded only if `--set` names an option of theirs.
It reads no `config.yaml`. A failure to start is one line, and leaves the capture as it was.
"""

import asyncio
import logging
import signal
from urllib.parse import urlsplit

from mitmproxy import addons, exceptions
from mitmproxy.addonmanager import AddonManager
from mitmproxy.addons import block, core, disable_h2c, next_layer, proxyserver, tlsconfig
from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.utils import human

from samewire import logs
from samewire.model.errors import Unverified, did_you_mean
from samewire.recorder.proxy.addon import Recorder
from samewire.recorder.proxy.options import dependency_modes, origin_in
from samewire.recorder.proxy.patches import FixedAddons
from samewire.settings import RecordSettings


def run(settings: RecordSettings) -> None:
    """Records until SIGINT or SIGTERM."""
    handler = _LogHandler()
    logging.getLogger().addHandler(handler)
    try:
        asyncio.run(_serve(settings, handler))
    except exceptions.OptionsError as error:
        raise Unverified(" ".join(str(error).split())) from None
    finally:
        logging.getLogger().removeHandler(handler)


class _LogHandler(logging.Handler):
    """Collects mitmproxy's errors while it starts, since it only logs them. Later, its warnings go to `log`."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.log: logs.Logger | None = None
        self._errors: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if self.log:
            self.log.warning(f"mitmproxy: {record.getMessage()}")
        elif record.levelno >= logging.ERROR:
            self._errors.append(record.getMessage())

    def raise_first_error(self) -> None:
        if self._errors:
            raise Unverified(self._errors[0].partition("\n")[0])


class _StopOnSignal:
    """An addon that ends the proxy on SIGINT or SIGTERM.

    A signal during the start is kept until the proxy runs. mitmproxy would forget it, or leave without its `done` hook.
    """

    def __init__(self, master: Master) -> None:
        self._master = master
        self._is_running = self._was_signalled = False
        for number in (signal.SIGINT, signal.SIGTERM):
            master.event_loop.add_signal_handler(number, self._take_signal)

    def running(self) -> None:
        self._is_running = True
        if self._was_signalled:
            self._master.should_exit.set()

    def _take_signal(self) -> None:
        self._was_signalled = True
        if self._is_running:
            self._master.should_exit.set()


async def _serve(settings: RecordSettings, handler: _LogHandler) -> None:
    master, server, log = Master(Options()), proxyserver.Proxyserver(), logs.get(settings.log_format)
    manager: AddonManager = FixedAddons(master)
    master.addons = manager
    manager.add(_StopOnSignal(master))
    _add_addons(master, server, settings)
    _set_modes(master.options, settings)
    handler.raise_first_error()
    master.addons.add(Recorder(settings))
    await server.setup_servers()
    handler.raise_first_error()
    handler.log = log
    if settings.upstream:
        address = human.format_address(next(iter(server.servers)).listen_addrs[0])
        path = urlsplit(settings.upstream).path
        log.info(f"clients connect to http://{address}{path}, for {origin_in(settings.upstream)}")
    await master.run()


def _add_addons(master: Master, server: proxyserver.Proxyserver, settings: RecordSettings) -> None:
    """Adds mitmproxy's addons, and applies `--set`. An option stays deferred until an addon declares it."""
    options = master.options
    options.set(*settings.set, defer=True)
    master.addons.add(
        core.Core(), block.Block(), disable_h2c.DisableH2C(), server, next_layer.NextLayer(), tlsconfig.TlsConfig()
    )
    if options.deferred:
        master.addons.add(*(each for each in addons.default_addons() if not master.addons.get(_name_of(each))))
    for name in options.deferred:
        raise Unverified(f"--set: mitmproxy has no option '{name}'{did_you_mean(name, options.keys())}")


def _set_modes(options: Options, settings: RecordSettings) -> None:
    """Tells mitmproxy where to listen, whom to let in, and which certificate to show."""
    if not any(each.startswith("block_global") for each in settings.set):
        # Public addresses are turned away only where they could use us as an open proxy.
        options.block_global = any(not dependency.url for dependency in settings.dependency)
    mode = "transparent" if settings.transparent else f"reverse:{origin_in(settings.upstream)}"
    host, port = settings.listen
    certificates = [*options.certs, settings.cert] if settings.cert else list(options.certs)
    # Setting `certs` also makes the CA now, before any client waits.
    options.update(mode=[f"{mode}@{host}:{port}", *dependency_modes(settings.dependency)], certs=certificates)


def _name_of(addon: object) -> str:
    return getattr(addon, "name", type(addon).__name__.lower())
