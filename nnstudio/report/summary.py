"""A run in a few lines, and as report.json."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nnstudio.findings import Finding
from nnstudio.pipeline.run import Run
from nnstudio.report.budgets import Check, check_budgets
from nnstudio.report.measured import measured_lines, measured_summary
from nnstudio.report.metrics import metric_lines, metric_summary
from nnstudio.report.network import frame_cycles, has_one_clock, network_table
from nnstudio.report.tables import models_table
from nnstudio.report.timings import timings_lines, timings_summary
from nnstudio.units import UNKNOWN, format_bytes, format_db, format_fps, format_time, format_work, plural

REPORT_VERSION = 1
_JSON_INFINITY = 999.0  # JSON has no infinity, and only decibels reach it


def summary_of(run: Run) -> dict[str, Any]:
    timing, program = run.timing, run.program
    known_error = program.target.description.known_error
    summary: dict[str, Any] = {
        "model": program.graph.name,
        "target": program.target.name,
        "fps": timing.fps,
        "latency_s": timing.latency_s,
        "chips": timing.chips,
        "contexts": timing.contexts,
        "first_divergence": None,
        "basis": "estimated",
        "typical_error": known_error.typical if known_error and run.has_known_error else None,
        "limited_by": timing.limit.cause,
        "batch": program.workload.batch,
        "core_inputs": program.plan.partition.core.inputs,
        "core_outputs": program.plan.partition.core.outputs,
        "output_bytes": output_bytes(run),
        "host_macs": program.plan.partition.host_macs,
        **timing.facts,
        **timings_summary(run),
    }
    if run.measured:
        summary |= measured_summary(run.measured)
    if run.drift:
        worst = run.drift.scores[run.drift.worst_output]
        summary |= {
            "drift_basis": run.drift.label,
            "samples": len(run.drift.samples.items),
            "synthetic_samples": run.drift.samples.is_synthetic,
            "worst_output": run.drift.worst_output,
            "sqnr_db": worst.sqnr_db,
            "worst_channel": worst.worst_channel,
            "worst_channel_sqnr_db": worst.worst_channel_sqnr_db,
        }
    if run.current_evaluation:
        summary |= metric_summary(run.current_evaluation)
    return summary


def output_bytes(run: Run) -> int | None:
    workload = run.program.workload
    if not all(each.is_static for each in workload.outputs):
        return None
    return sum(run.program.target.output_bytes(workload, each) for each in workload.outputs)


def report_of(run: Run) -> dict[str, Any]:
    report = {
        "version": REPORT_VERSION,
        "summary": summary_of(run),
        "findings": [asdict(each) for each in run.findings],
        "budgets": [asdict(each) for each in budget_checks(run)],
    }
    return report | ({"models": models_table(run).rows} if len(run.settings.models) > 1 else {})


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else math.copysign(_JSON_INFINITY, value)
    return str(value) if isinstance(value, Path) else value


def fit_line(run: Run) -> str:
    target, timing, plan = run.program.target, run.timing, run.program.plan
    hardware = plural(timing.chips, f"{target.name} chip") if len(target.chip_counts) > 1 else target.name
    contexts = f" in {timing.contexts} contexts" if timing.contexts > 1 else ""
    host = f", with {plan.host_share:.0%} of the MACs left on the host" if plan.leaves_much_on_host else ""
    return f"Fits {hardware}{contexts}{host}"


def speed_line(run: Run) -> str:
    timing, error = run.timing, run.error_label
    return f"{format_fps(timing.fps)}, latency {format_time(timing.latency_s)} (estimated, {error})"


def network_line(run: Run) -> str:
    """The totals for a batch, on a target that runs layer after layer."""
    timing, frames = run.timing, run.program.workload.batch
    cycles = UNKNOWN if (per_frame := frame_cycles(run)) is None else f"{frames * per_frame:,}"
    total_s = frames / timing.fps if frames > 1 and timing.fps else timing.latency_s
    totals = (
        plural(frames, "frame"),
        f"{cycles} cycles" if has_one_clock(run) else "",
        f"total latency {format_time(total_s)}",
    )
    return f"Network: {' · '.join(filter(None, totals))} · {format_fps(timing.fps)}"


def drift_line(run: Run) -> str:
    if run.drift is None:
        return ""
    worst = run.drift.scores[run.drift.worst_output]
    if not worst.is_scored:
        return f"Output '{run.drift.worst_output}' could not be scored ({run.drift.label})"
    if worst.sqnr_db == math.inf:
        return f"Every output channel equals the CPU's ({run.drift.label})"
    return (
        f"Worst output channel: {worst.worst_channel} at {format_db(worst.worst_channel_sqnr_db)} ({run.drift.label})"
    )


def budget_checks(run: Run) -> list[Check]:
    return check_budgets(run.settings.budgets, summary_of(run))


def headlines(run: Run) -> list[str]:
    parts = run.program.plan.partition
    lines = [f"{run.program.graph.name}: {fit_line(run)}", speed_line(run)]
    if parts.host_ids:
        lines.append(f"On the host: {format_work(len(parts.host_ids), parts.host_macs)}")
    lines.append(f"Output: {format_bytes(output_bytes(run))} a frame in {plural(len(parts.core.outputs), 'tensor')}")
    if run.measured:
        lines += measured_lines(run.measured)
    lines += timings_lines(run)
    if run.drift:
        lines.append(drift_line(run))
    if run.current_evaluation:
        lines += metric_lines(run.current_evaluation)
    return lines + [each.message for each in budget_checks(run)]


def run_text(run: Run) -> str:
    lines = headlines(run)
    if run.program.target.lists_layers:
        lines += ["", network_table(run).as_text()]
    if len(run.settings.models) > 1:
        lines += ["", models_table(run).as_text()]
    return "\n".join([*lines, "", *map(finding_text, run.findings)])


def finding_text(finding: Finding) -> str:
    share = f" [{finding.share:.0%} of the error]" if finding.share is not None else ""
    lines = [f"{'!' if finding.severity == 'problem' else '-'} {finding.message}{share}"]
    lines += [f"    {finding.evidence}"] if finding.evidence else []
    return "\n".join(lines + [f"    → {each.action}: {each.result}" for each in finding.remedies])
