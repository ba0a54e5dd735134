"""Results as LangSmith experiments: one data set of the questions, an experiment a variant."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4, uuid5

from langsmith import Client, uuid7
from langsmith.utils import LangSmithError, get_env_var

from dagrep.agent.errors import SetupError
from dagrep.evaluation.questions import Question
from dagrep.evaluation.results import Trial

_SCORES = ("correct", "valid_plan", "model_calls")


def require_langsmith() -> None:
    if not get_env_var("API_KEY") and not get_env_var("ENDPOINT"):
        raise SetupError("--langsmith needs LANGSMITH_API_KEY. Set it, or leave the option out.")


def log_experiments(
    title: str, questions: Sequence[Question], results: Sequence[Trial]
) -> list[str]:
    """Returns the experiments' names."""
    try:
        # Not in batches, which are sent in the background and whose failures are only logged.
        client = Client(auto_batch_tracing=False, tracing_sampling_rate=1)
        dataset = _dataset(client, title, questions)
        return [
            _experiment(client, dataset, [r for r in results if r.variant == variant])
            for variant in dict.fromkeys(result.variant for result in results)
        ]
    except LangSmithError as error:
        reason = " ".join(str(error).split())[:200]
        raise SetupError(
            f"LangSmith did not take the results: {reason}. "
            "They are kept, so the same command will only send them again."
        ) from error


def _dataset(client: Client, title: str, questions: Sequence[Question]) -> UUID:
    """Named after its content, so that experiments on the same questions stand side by side."""
    digest = hashlib.sha256(json.dumps([*map(asdict, questions)]).encode()).hexdigest()[:8]
    name = f"dagrep {title} {digest}"
    dataset: UUID
    if client.has_dataset(dataset_name=name):
        dataset = client.read_dataset(dataset_name=name).id
    else:
        dataset = client.create_dataset(name).id
    present = {example.id for example in client.list_examples(dataset_id=dataset)}
    examples = [
        {
            "id": uuid5(dataset, question.id),
            "inputs": {"question": question.text},
            "reference_outputs": {"expected": question.expected},
            "metadata": {"id": question.id, "kind": question.kind},
        }
        for question in questions
        if uuid5(dataset, question.id) not in present
    ]
    if examples:
        client.create_examples(dataset_id=dataset, examples=examples)
    return dataset


def _experiment(client: Client, dataset: UUID, results: Sequence[Trial]) -> str:
    name = f"dagrep {results[0].variant} {uuid4().hex[:8]}"
    project = client.create_project(name, reference_dataset_id=dataset).id
    for result in results:
        run, start = uuid7(), datetime.now(UTC) - timedelta(seconds=result.seconds)
        client.create_run(
            "dagrep",
            {"question": result.question},
            "chain",
            id=run,
            project_name=name,
            reference_example_id=uuid5(dataset, result.id),
            outputs=result.model_dump(include={"answer", "input_tokens", "output_tokens"}),
            error=result.answer if result.status == "error" else None,
            start_time=start,
            end_time=start + timedelta(seconds=result.seconds),
        )
        for key in _SCORES:
            if (score := getattr(result, key)) is not None:
                client.create_feedback(run, key, score=score, session_id=project, start_time=start)
    return name
