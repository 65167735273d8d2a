"""The setting `disable`, by which a bisection turns off parts of a compiler."""

import difflib
from collections.abc import Collection

from .messages import Invalid, Settings


def is_disabled(switch: str, settings: Settings, holder: str = "", application: str = "") -> bool:
    """Whether "subsystem/pass" is off. The last term that names it, or its `holder`, decides."""
    names = {switch, switch.partition("/")[0] + "/*", switch.partition("/")[2]}
    names |= {holder, holder.partition("/")[2], application and f"{switch}@{application}"} - {""}
    for term in reversed(settings.get("disable", "").split(",")):
        if term.strip().removeprefix("+") in names:
            return not term.strip().startswith("+")
    return False


def did_you_mean(typed: str, known: Collection[str]) -> str:
    return "".join(
        f"; did you mean {name!a}?" for name in difflib.get_close_matches(typed, known, 1)
    )


def check_disable(settings: Settings, switches: Collection[str]) -> None:
    """Refuses a term that names none of these, since it would turn nothing off."""
    known = {*switches, *(switch.partition("/")[0] + "/*" for switch in switches)}
    known |= {switch.partition("/")[2] for switch in switches} - {"*"}
    for term in settings.get("disable", "").split(","):
        if term.strip() and (name := term.strip().removeprefix("+").partition("@")[0]) not in known:
            raise Invalid(f"disable: there is no switch {name!a}{did_you_mean(name, known)}")
