"""How the benchmark measures, and prints its rows."""

import json
from statistics import median

ROUNDS = 7


def show(values, unit):
    digits = 0 if median(values) >= 100 else 2
    low, middle, high = (f"{v:,.{digits}f}" for v in (min(values), median(values), max(values)))
    return f"{middle} {unit}" + (f" ({low} to {high})" if len(values) > 1 else "")


def row(work, ours, peer="", ratio=None):
    print(f"| {work} | {ours} | {peer} | {'' if ratio is None else f'{ratio:.2f}'} |", flush=True)


def alternate(*measures, rounds=ROUNDS):
    """A list of results for each measure. They take turns, so that drift hits all alike."""
    return list(zip(*([measure() for measure in measures] for _ in range(rounds))))


def compare(work, unit, ours, peer_name, peer, rounds=ROUNDS):
    mine, theirs = alternate(ours, peer, rounds=rounds)
    row(work, show(mine, unit), f"{peer_name}: {show(theirs, unit)}", median(mine) / median(theirs))


def load(box, socket, *words):
    return float(box.run(["nodelock-load", socket, *words]).out)


def whole_process(box, command, runs):
    """The median in milliseconds."""
    report = box.folder / "hyperfine.json"
    box.run(["hyperfine", "-N", "--warmup", "10", "--runs", runs, "--export-json", report, command])
    return json.loads(report.read_text())["results"][0]["median"] * 1000
