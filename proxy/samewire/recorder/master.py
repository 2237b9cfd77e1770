"""`samewire record`: a mitmproxy of its own, with only the addons that recording needs.

Each of mitmdump's other addons costs time on every hook, so they are loaded only if `--set` names an option of theirs.
It reads no `config.yaml`. A failure to start is one line, and leaves the capture as it was.
"""

import asyncio
import logging
import signal
from urllib.parse import urlsplit

from mitmproxy import addons, exceptions, options
from mitmproxy.addons import block, core, disable_h2c, next_layer, proxyserver, tlsconfig
from mitmproxy.master import Master
from mitmproxy.utils import human

from samewire import logs
from samewire.model.errors import Unverified, did_you_mean
from samewire.recorder import setup
from samewire.recorder.addon import Recorder
from samewire.settings import RecordSettings


def run(settings: RecordSettings) -> None:
    """Blocks until SIGINT or SIGTERM."""
    if bool(settings.upstream) == settings.transparent:
        raise Unverified("give either --upstream URL or --transparent")
    relay = _Relay()
    logging.getLogger().addHandler(relay)
    try:
        asyncio.run(_serve(settings, relay))
    except exceptions.OptionsError as error:
        raise Unverified(" ".join(str(error).split())) from None
    finally:
        logging.getLogger().removeHandler(relay)


class _Relay(logging.Handler):
    """mitmproxy reports a failure to start only by logging it. Once there is a `log`, its warnings go there."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.log: logs.Logger | None = None
        self._errors: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if self.log:
            self.log.warning(f"mitmproxy: {record.getMessage()}")
        elif record.levelno >= logging.ERROR:
            self._errors.append(record.getMessage())

    def check(self) -> None:
        if self._errors:
            raise Unverified(self._errors[0].partition("\n")[0])


async def _serve(settings: RecordSettings, relay: _Relay) -> None:
    master, server, log = Master(options.Options()), proxyserver.Proxyserver(), logs.get(settings.log_format)
    for number in (signal.SIGINT, signal.SIGTERM):
        master.event_loop.add_signal_handler(number, master.should_exit.set)
    _configure(master, server, settings)
    relay.check()
    master.addons.add(Recorder(settings))
    await server.setup_servers()
    relay.check()
    relay.log = log
    if settings.upstream:
        address = human.format_address(next(iter(server.servers)).listen_addrs[0])
        path = urlsplit(settings.upstream).path
        log.info(f"clients connect to http://{address}{path}, for {setup.origin_in(settings.upstream)}")
    await master.run()


def _configure(master: Master, server: proxyserver.Proxyserver, settings: RecordSettings) -> None:
    given = master.options
    given.set(*settings.set, defer=True)
    master.addons.add(
        core.Core(), block.Block(), disable_h2c.DisableH2C(), server, next_layer.NextLayer(), tlsconfig.TlsConfig()
    )
    if given.deferred:
        master.addons.add(*(each for each in addons.default_addons() if not master.addons.get(_name(each))))
    for name in given.deferred:
        raise Unverified(f"--set: mitmproxy has no option '{name}'{did_you_mean(name, given.keys())}")
    if not any(each.startswith("block_global") for each in settings.set):
        # Public addresses are turned away only where they could use us as an open proxy.
        given.block_global = any(not dependency.url for dependency in settings.dependency)
    mode = "transparent" if settings.transparent else f"reverse:{setup.origin_in(settings.upstream)}"
    host, port = settings.listen
    given.update(
        mode=[f"{mode}@{host}:{port}", *setup.listeners(settings.dependency)],
        certs=[*given.certs, *filter(None, [settings.cert])],  # also makes the CA now, before any client waits
    )


def _name(addon: object) -> str:
    return getattr(addon, "name", type(addon).__name__.lower())
