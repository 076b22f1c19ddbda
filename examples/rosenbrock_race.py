"""Five methods race along Rosenbrock's curved valley to its minimum at (1, 1)."""

import warnings

import minigraph as mg


def rosenbrock(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


# A fixed normalized step cannot settle, and warns. Here its message is printed with the others.
with warnings.catch_warnings(action="ignore"):
    runs = [mg.minimize(rosenbrock, [-1.3, 0.9], "normalized", step=0.002)]
runs += [mg.minimize(rosenbrock, [-1.3, 0.9], method) for method in ("momentum", "gd", "lbfgs", "newton")]

for run in runs:
    print(f"{run.method:>10}: {run.message}")
runs[0].plot(*runs[1:]).savefig("rosenbrock_race.png")
