"""A part's result, as a Markdown table and as JSON."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from spanflow.files import write_text, write_versioned
from spanflow.libraries import thread_count


@dataclass(frozen=True)
class Table:
    title: str
    method: str
    rows: list[dict[str, str]]
    measurements: Any
    """Every run's own figures."""

    def markdown(self, machine: str) -> str:
        columns = list(self.rows[0])
        lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in self.rows)]
        table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
        return f"# {self.title}\n\n{self.method}\n\n{table}\n{machine}\n"

    def save(self, stem: Path, machine: str) -> None:
        write_text(stem.with_suffix(".md"), self.markdown(machine))
        write_versioned(stem.with_suffix(".json"), {**asdict(self), "machine": machine})


def speed(ratios: Sequence[float]) -> str:
    return f"{median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"


def spread(values: Iterable[float], *, times: float = 1, digits: int = 1) -> str:
    """The mean ± the standard deviation, as far as there are values for them."""
    found = [times * each for each in values]
    return " ± ".join(f"{of(found):.{digits}f}" for of in (fmean, stdev)[: len(found)])


def describe_machine(device: str) -> str:
    import torch

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    gpu = f", {torch.cuda.get_device_name()}" if device == "cuda" else ""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "onnxruntime"))
    return f"{cpu} ({torch.backends.cpu.get_cpu_capability()}){gpu}; threads: {thread_count()}; {libraries}."
