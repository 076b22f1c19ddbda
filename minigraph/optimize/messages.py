"""Why a run ended, in words."""

from .objective import Objective
from .verdict import Ending, Verdict
from .watch import Watch

MAX_NAMED = 8
LOST = "A gradient is lost through detach(), .value and .item(), so compute on the argument itself."
ON_A_KINK = "The run stopped on a kink, where the gradient jumps, so it cannot confirm a {goal}."


def message(watch: Watch, verdict: Verdict) -> str:
    """Return why the run ended, and what to try next."""
    objective, step = watch.objective, watch.step
    goal, bound, way = ("minimum", "below", "lower") if objective.sign > 0 else ("maximum", "above", "higher")
    gradient, names = f"{watch.point.steepness:.3g}", _names(objective, verdict.variables)
    where = f" in {names}" if names else ""
    other_method = 'Try method="auto"' + (", with no step." if step else ".")
    match verdict.ending:
        case Ending.MINIMUM:
            count = f"{watch.iterations:,} iteration{'' if watch.iterations == 1 else 's'}"
            others = f" It may be one of many: there is no curvature along a direction{where}." if names else ""
            return f"Reached a {goal} in {count}.{others}"
        case Ending.SADDLE:
            advice = "Start a little to one side." + ("" if watch.method == "auto" else f" Or t{other_method[1:]}")
            return (
                f"The run came to rest on a saddle or a slope, not at a {goal}: the function is {way} nearby. {advice}"
            )
        case Ending.PLATEAU:
            return (
                f"The function levels off{where} without turning, so this is a plateau and not a {goal}. "
                "It may have none in this direction; if it has one elsewhere, start nearer to it."
            )
        case Ending.EDGE:
            return _edge(objective, where, gradient)
        case Ending.LOST_GRADIENT:
            return f"The function changes here by more than its gradient says, so this is no {goal}. {LOST}"
        case Ending.KINK:
            return ON_A_KINK.format(goal=goal)
        case Ending.STALLED if verdict.lower:
            gain = watch.point.cost - verdict.lower.cost
            advice = "Rescale or centre the variables." if watch.method == "auto" else other_method
            return f"The run stalled in a narrow valley, short of a {goal}: f can be {way} by {gain:.3g}. {advice}"
        case Ending.STALLED:
            return (
                f"No step makes progress that shows through the function's rounding, but the curvature does not "
                f"confirm a {goal}. Rescale or centre the variables, or start elsewhere."
            )
        case Ending.DIVERGED:
            return (
                f"The run diverges{f' at step={step:g}' if step else ''}: the function seems unbounded {bound}{where}."
            )
        case Ending.BAD_STEP:
            return _bad_step(watch)
        case Ending.MAX_ITER:
            return f"Stopped at max_iter={watch.max_iter} with a gradient of {gradient}. {_how_to_finish(watch)}"


def _edge(objective: Objective, where: str, gradient: str) -> str:
    beyond = f" Beyond it, the function raised {objective.error!r}." if objective.error else ""
    if where:
        advice = "To hold it there, give that as `bounds`."
    else:
        advice = "A better point may lie along that wall. To follow it, give it as `constraints`."
    return f"The run reached the edge of the function's domain{where}, with a gradient of {gradient}.{beyond} {advice}"


def _how_to_finish(watch: Watch) -> str:
    if watch.step:
        return f"Raise max_iter, or change step={watch.step:g}."
    return "Raise max_iter." if watch.method == "auto" else 'Raise max_iter, or try method="auto".'


def _bad_step(watch: Watch) -> str:
    step = f"step={watch.step:g}"
    if not watch.symptom:
        return f"{step} is too small to move x. Raise it, or leave it out for a line search."
    if watch.method == "normalized" and "hopping" in watch.symptom:
        return (
            f"The run is hopping between two points: a normalized step is always {step} long, so it cannot settle. "
            "Go on from here with a smaller step, or leave it out for a line search."
        )
    return f"The run {watch.symptom}: {step} is too large. Lower it, or leave it out for a line search."


def _names(objective: Objective, variables: tuple[int, ...]) -> str:
    names = ", ".join(map(objective.label, variables[:MAX_NAMED]))
    return names + (f" and {len(variables) - MAX_NAMED:,} more" if len(variables) > MAX_NAMED else "")
