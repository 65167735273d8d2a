"""The setting `disable`, by which a bisection turns off parts of a compiler."""

from .messages import Settings


def is_disabled(switch: str, settings: Settings) -> bool:
    """Whether "subsystem/pass" is off. The last term that names it decides."""
    names = (switch, switch.partition("/")[0] + "/*", switch.partition("/")[2])
    for term in reversed(settings.get("disable", "").split(",")):
        if term.strip().removeprefix("+") in names:
            return not term.strip().startswith("+")
    return False
