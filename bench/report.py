"""Tables of results, printed and saved as Markdown, JSON and SVG."""
import json
import math
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.harness.process import GIB

Cell = str | int | float


def format_cell(cell: Cell) -> str:
    """Fractions get three significant digits."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int) or cell == 0:
        return f"{cell:,.0f}"
    return f"{cell:,.{max(0, 2 - math.floor(math.log10(abs(cell))))}f}"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
    congestion = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    return (f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
            f"{memory:.0f} GiB, Linux {platform.release()}, TCP {congestion}")


@dataclass
class Table:
    title: str
    rows: list[dict[str, Cell]] = field(default_factory=list)  # A row's first cell is its label.
    notes: list[str] = field(default_factory=list)
    plotted: list[str] = field(default_factory=list)  # Columns, each drawn as a panel of bars.

    def markdown(self) -> str:
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        lines = [columns, ["---"] + ["--:"] * (len(columns) - 1)]
        lines += [[format_cell(row.get(column, "")) for column in columns] for row in self.rows]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([f"### {self.title}", grid, *self.notes]) + "\n"

    def save(self, stem: Path) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".md").write_text(self.markdown())
        stem.with_suffix(".json").write_text(
            json.dumps(asdict(self) | {"machine": describe_machine()}, indent=1))
        if self.plotted:
            self._plot(stem.with_suffix(".svg"))

    def _plot(self, path: Path) -> None:
        import matplotlib.figure
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ebbcache",
                                    "font.size": 9})
        rows = [row for row in self.rows
                if not any(isinstance(row.get(column, ""), str) for column in self.plotted)]
        labels = [str(next(iter(row.values()))) for row in rows]
        colours = ["#0b7285" if label.startswith("ebbcache") else "#adb5bd" for label in labels]
        figure = matplotlib.figure.Figure((9, 1 + 0.3 * len(rows)), layout="constrained")
        figure.suptitle(self.title)
        panels = figure.subplots(1, len(self.plotted), sharey=True, squeeze=False)[0]
        for panel, column in zip(panels, self.plotted):
            values = [row[column] for row in rows]
            panel.bar_label(panel.barh(labels, values, color=colours),
                            list(map(format_cell, values)), padding=3)
            panel.set(title=column, xticks=[], xmargin=0.3)
            panel.spines[["top", "right", "bottom"]].set_visible(False)
            panel.tick_params(left=False)
        panels[0].invert_yaxis()
        figure.savefig(path, metadata={"Date": None, "Creator": None})
