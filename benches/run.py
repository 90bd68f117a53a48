"""spkengine beside its peers on the same real speech, once both sides are found to give the same quality.

python benches/run.py                            # all rows, at one thread and at two
python benches/run.py em mfcc --threads 1 --simd avx2
"""

from timing import Row, duration  # isort: skip

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import gallery
import scipy.fft
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import engine
import kernels as maths
from spkengine import kernels

Rows = Iterator[tuple[str, Row]]


def titled(title: str, rows: Callable[[], Iterator[Row]]) -> Callable[[], Rows]:
    return lambda: ((title, row) for row in rows())


BENCHES: dict[str, Callable[[], Rows]] = {
    **{bench.__name__: bench for bench in (engine.embedding, engine.identify, gallery.search)},
    "em": titled("EM, 512,000 x 13, 256 components", maths.em),
    "kmeans": titled("k-means, the same, standardised", maths.kmeans),
    "mfcc": titled("MFCC of 600 s", maths.mfcc),
    "fbank": titled("80-bin fbank of 600 s", maths.fbank),
    "lpc": titled("LPC-23 of 600 s", maths.lpc),
    **{bench.__name__: bench for bench in (engine.classic, engine.process)},
}


def measure(names: list[str], threads: int) -> list[tuple[str, Row]]:
    kernels.set_threads(threads)
    peak, measured = kernels.peak_multiply_adds(), []
    print(f"\n{kernels.instruction_set()}, {threads} thread(s), peak {peak / 1e9:.1f} G FMA/s a core\n")
    print("| Work | Peer | spkengine | Peer's time | Ratio | Share of peak | Quality |\n" + "|---" * 7 + "|")
    with threadpool_limits(threads), scipy.fft.set_workers(threads):
        for title, row in (item for name in names for item in BENCHES[name]()):
            share = f"{row.multiply_adds / row.ours / peak / threads:.0%}" if row.multiply_adds else ""
            times = f"{duration(row.ours)} | {duration(row.theirs)} | {row.theirs / row.ours:.3g}x"
            print(f"| {title} | {row.peer} | {times} | {share} | {row.quality} |", flush=True)
            measured.append((title, row))
    return measured


def draw(rows: list[tuple[str, Row]], file: Path) -> None:
    rows = [(title, row) for title, row in rows if "spkengine verify" not in title]
    figure = Figure((8, 0.36 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    labels = [f"{title.replace('`', '')}: {row.peer}" for title, row in rows]
    bars = axes.barh(labels, [row.theirs / row.ours for _, row in rows])
    axes.bar_label(bars, fmt="%.3gx", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlim=(0.5, 400), xlabel="Times as fast as the peer")
    axes.invert_yaxis()
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(BENCHES)}; default all")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="for both sides")
    parser.add_argument("--simd", choices=kernels.instruction_sets(), help="by default the CPU's best")
    parser.add_argument("--chart", type=Path, help="draw the ratios at the first number of threads")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(BENCHES):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if arguments.simd:
        kernels.set_instruction_set(arguments.simd)
    results = [measure(arguments.rows or list(BENCHES), threads) for threads in arguments.threads]
    if arguments.chart:
        draw(results[0], arguments.chart)


if __name__ == "__main__":
    main()
