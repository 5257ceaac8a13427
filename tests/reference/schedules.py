"""Settings that change as learning goes on."""

from dataclasses import dataclass


@dataclass
class Clock:
    """The steps and episodes finished."""

    steps: int = 0
    episodes: int = 0


def value(setting, clock, visit=1):
    """A number or a schedule, now. `visit` counts the present visit too."""
    if isinstance(setting, int | float):
        return setting
    return setting.end + (setting.start - setting.end) * share_left(setting, clock, visit)


def share_left(schedule, clock, visit):
    match type(schedule).__name__:
        case "LinearDecay" if schedule.steps:
            return max(0, 1 - clock.steps / schedule.steps)
        case "LinearDecay":
            return max(0, 1 - clock.episodes / schedule.episodes)
        case "ExponentialDecay":
            return schedule.rate ** (clock.steps if schedule.per == "step" else clock.episodes)
        case "VisitDecay":
            return float(visit) ** -schedule.power
    raise TypeError(f"no reference for {schedule!r}")
