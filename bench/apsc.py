"""Scores `maest prioritize --coverage` on public matrices. See docs/benchmarks.md.

DATA has coverage/*.npz and baselines.tsv.
"""

import csv
import statistics
import time

import numpy as np
from generation import measure, show
from learning import MAEST, maest, main

from maest.prioritization.coverage import Problem, search

ILS_SECONDS = 5


def apsc(matrix, order):
    """The paper's formula, in percent."""
    firsts = matrix[order].argmax(axis=0)[matrix.any(axis=0)] + 1
    return 100 * (1 - firsts.mean() / len(matrix) + 1 / (2 * len(matrix)))


def iterated_local_search(matrix):
    """For a matrix with no published figure: force a test, go on greedily, and move tests up."""
    columns, weights = np.unique(matrix[:, matrix.any(axis=0)], axis=1, return_counts=True)
    worth, rng = (columns * weights).astype(np.float32), np.random.default_rng(0)

    def completed(start):
        order, left = list(start), ~columns[start].any(axis=0)
        while left.any():
            order.append(int((worth @ left).argmax()))
            left &= ~columns[order[-1]]
        return order

    def cost(order):
        return columns[order].argmax(axis=0) @ weights

    best, deadline = completed([]), time.monotonic() + ILS_SECONDS
    while time.monotonic() < deadline:
        kept = best[: rng.integers(len(best))]
        order = completed(list(dict.fromkeys([*kept, int(rng.integers(len(matrix)))])))
        for _ in range(20):
            moved = list(order)
            moved.insert(rng.integers(len(order)), moved.pop(rng.integers(len(order))))
            order = min(moved, order, key=cost)
        best = min(order, best, key=cost)
    return apsc(matrix, list(dict.fromkeys([*best, *range(len(matrix))])))


def matrices(options, scratch):
    with (options.data / "baselines.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        known = {r["dataset"]: float(r["value"]) for r in rows if r["measure"] == "apsc_ils5s"}
    for file in sorted(options.data.glob("coverage/*.npz")):
        matrix, given = np.load(file)["coverage"], ("prioritize", "--coverage", file)
        runs = [maest(scratch, *given, "--seed", str(seed)) for seed in range(options.seeds)]
        found = [apsc(matrix, report["order"]) for report, _ in runs]
        figures = {
            name: apsc(matrix, maest(scratch, *given, "--algorithm", name)[0]["order"])
            for name in ("ga", "literal", "additional")
        }
        figures["ils5s"] = known.get(file.stem) or iterated_local_search(matrix)
        figures |= {"least": min(found), "mean": statistics.mean(found), "most": max(found)}
        figures["bound"] = runs[0][0]["upper_bound"]
        show(
            file.stem,
            {name: f"{value:.4f}" for name, value in figures.items()}
            | {
                "most seconds": max(seconds for _, seconds in runs),
                "converges": convergence(matrix),
            },
        )


def convergence(matrix):
    """The generations at which seed 0 had half of its gain and all of it, and their number."""
    packed = np.packbits(matrix, axis=1, bitorder="little")
    progress = np.array(search(Problem(packed, matrix.shape[1])).progress)
    gains = progress - progress[0]
    half, whole = (np.argmax(gains >= share * gains[-1]) for share in (0.5, 1))
    return f"{half}/{whole}/{len(gains) - 1}"


def scale(options, scratch):
    """Each test covers 40 elements, most of them near its own."""
    rng = np.random.default_rng(0)
    for tests, elements in ((5_000, 500), (50_000, 5_000)):
        near = np.arange(tests)[:, None] * elements // tests + rng.normal(0, 30, (tests, 40))
        matrix = np.zeros((tests, elements), bool)
        matrix[np.arange(tests)[:, None], near.astype(int) % elements] = True
        np.savez_compressed(scratch / "m.npz", coverage=matrix)
        with (scratch / "m.csv").open("wb") as file:
            line = np.full(2 * elements, ord(","), np.uint8)
            line[-1] = ord("\n")
            for row in matrix:
                line[::2] = row + ord("0")
                file.write(line.tobytes())
        for name in ("m.npz", "m.csv"):
            command = [MAEST, "prioritize", "--coverage", name]
            show(f"{tests:,} x {elements:,}, {name}", measure(command, scratch, 0, 600))


if __name__ == "__main__":
    main(__doc__, 5, matrices=matrices, scale=scale)
