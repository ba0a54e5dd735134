"""Times, counts and costs in words."""

from dagrep.agent.record import RunRecord
from dagrep.tools.core.humanize import counted


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 999.5 else f"{ms / 1000:.1f} s"


def closing_line(record: RunRecord) -> str:
    usage = record.usage
    parts = [duration(record.latency_ms), counted(usage.model_calls, "model call")]
    if usage.model_calls:
        if usage.input_tokens is None or usage.output_tokens is None:
            parts.append("tokens unknown")
        else:
            parts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
        if usage.cost is not None:
            parts.append(f"cost {usage.cost:.4f}" if usage.cost >= 1e-4 else "cost under 0.0001")
    return ", ".join(parts)
