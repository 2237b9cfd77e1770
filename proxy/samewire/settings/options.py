"""Settings as mitmproxy options, for the two addons."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from samewire.model.errors import Unverified, did_you_mean
from samewire.settings.declaring import S, Settings, build, declared


def add_options(loader: Any, kind: type[Settings]) -> None:
    """Declares the mitmproxy options. Numbers are text, because mitmproxy has no float options."""
    for setting in declared(kind):
        if setting.native:
            continue
        name = kind.prefix + setting.name
        if setting.repeats:
            loader.add_option(name, Sequence[str], [], setting.help)
        elif setting.is_switch:
            loader.add_option(name, bool, False, setting.help)
        else:
            loader.add_option(name, str, "", setting.help)


def from_options(options: Any, kind: type[S], environ: Mapping[str, str]) -> S:
    """Makes settings from the options that `add_options` declared."""
    names = {setting.name: kind.prefix + setting.name for setting in declared(kind) if not setting.native}
    mistakes = _apply_deferred(options, names.values(), kind.prefix)
    if mistakes:
        raise Unverified(mistakes[0])
    given = {field: getattr(options, option) for field, option in names.items()}
    return build(kind, given, environ, options=True)


def _apply_deferred(options: Any, ours: Collection[str], prefix: str) -> list[str]:
    """Sets those of our options that were given before they were declared, and returns the mistakes in them.

    Left to itself, mitmproxy ignores a misspelt name, and drops the script on a bad value.
    """
    deferred, mistakes = dict(options.deferred), []
    for name, value in deferred.items():
        options.deferred.clear()
        options.deferred[name] = value  # one at a time: a bad value would keep all the others from being set
        if name in ours:
            try:
                options.process_deferred()
            except Exception:
                expected = "true or false" if options.default(name) is False else "text"
                mistakes.append(f"{name} must be {expected}, given once")
        elif name.replace("-", "_").startswith((prefix, "samewire")):
            mistakes.append(f"unknown option '{name}'{did_you_mean(name, ours)}")
    options.deferred.clear()
    options.deferred.update({name: value for name, value in deferred.items() if name not in ours})  # other addons'
    return mistakes
