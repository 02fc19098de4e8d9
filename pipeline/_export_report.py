"""What `export` tells its user: metrics.json, the summary and the report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from evaluation.latency import Latency, describe_timing, latency_frame, processor_name
from models.export import ExportResult
from pipeline._report import Report, counted, number
from pipeline._run import Run

_SCORES = {"rmse": "RMSE", "accuracy": "Accuracy", "nll": "NLL", "coverage90": "90% coverage"}


def present(
    run: Run,
    source: Path,
    result: ExportResult,
    sizes: Mapping[str, int],
    times: Mapping[str, Latency],
) -> None:
    """`sizes` and `times` go by precision, with that of the written file first."""
    precision, time = next(iter(times.items()))
    run.metrics |= {
        "precision": precision,
        "bytes": result.bytes,
        "latency_us": time.median_us,
        "latency_p99_us": time.p99_us,
        "processor": processor_name(),
        "pinned": time.pinned,
        "multiply_adds": result.multiply_adds,
        "max_error": result.max_error,
        "max_error_extreme": result.max_error_extreme,
        "max_error_by_output": result.errors,
        "real_rows": result.real_rows,
    }
    size, real = f"{result.bytes / 1000:,.0f} kB", counted(result.real_rows, "real row")
    rows = f"{real} and on invented ones" if result.real_rows else "invented rows only"
    headline = f"model.tflite ({precision}) takes {size} and {number(time.median_us)} µs a row."
    worst = max(result.errors, key=result.errors.__getitem__)
    agreement = (
        f"Checked on {rows}, its largest difference from the Keras model is "
        f"{result.max_error:.2g}, in {worst}."
    )
    run.say(headline)
    run.say(agreement)

    harmed = bool(result.quantisation and result.quantisation["harmed"])
    report = Report("Exported model", f"From {source}")
    advice = ["int8 harms its calibration: export it as float32 instead."] if harmed else []
    report.verdict(headline, agreement, *advice, tone="bad" if harmed else "good")
    report.stat("Size", size, precision)
    report.stat("Time", f"{number(time.median_us)} µs", f"99%: under {number(time.p99_us)} µs")
    report.stat("Multiply-adds", f"{result.multiply_adds:,}", "for one row")
    speed = latency_frame(times).rename(columns={"Method": "Precision"})
    speed.insert(1, "Size (kB)", [sizes[name] / 1000 for name in times])
    report.section("Size and speed").table(
        speed, "Time for one row", f"{describe_timing(times)} Your device will differ."
    )
    report.section("Agreement with the Keras model").table(
        pd.DataFrame(result.errors.items(), columns=["Output", "Largest difference"]),
        "By output",
        "In standard deviations of the target, or as it is for an output without a unit. On inputs "
        f"1,000 standard deviations out, the largest was {result.max_error_extreme:.2g}.",
        formats={"Largest difference": ".2g"},
    )
    if found := result.quantisation:
        exact = {"bytes": sizes["float32"], "latency_us": times["float32"].median_us}
        rounded = {"bytes": result.bytes, "latency_us": time.median_us}
        both = {"float32": found["float32"] | exact, "int8": found["int8"] | rounded}
        run.metrics["quantization"] = found | both
        _add_cost(run, report, found)
        run.say(f"float32: {exact['bytes'] / 1000:,.0f} kB and {number(exact['latency_us'])} µs.")
    run.write_report(report)


def _add_cost(run: Run, report: Report, found: Mapping[str, Any]) -> None:
    scores = pd.DataFrame({name: found[name] for name in ("float32", "int8")}).rename(_SCORES)
    changes = (f"{name} {row.float32:.4g} to {row.int8:.4g}" for name, row in scores.iterrows())
    run.say(f"From float32 to int8, on {found['targets']} targets: {', '.join(changes)}.")
    basis = f"On {counted(found['rows'], 'row')} with their real targets."
    if found["targets"] == "simulated":
        basis = (
            "No real targets were at hand, so they were drawn from the float32 forecasts. The "
            "change shows how far int8 has moved; the scores say nothing of how good the model is."
        )
    scores["Change"] = scores["int8"] - scores["float32"]
    formats = {"float32": ".4g", "int8": ".4g", "Change": "+.2g"}
    report.section("What int8 costs").table(
        scores.reset_index(names="Score"), "Scores by precision", basis, formats=formats
    )
