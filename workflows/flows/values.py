"""Evaluating expressions: here if all that they read and give is small, and otherwise beside the store."""

import json
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy

from activities.flows import FlowActivities
from rushes.flows.expressions import evaluate, is_true
from rushes.flows.variables import nested, read_by
from rushes.model.errors import Code, Route
from rushes.model.flow_run import Value, encoded
from rushes.model.flow_work import Place
from rushes.model.function import INLINE_BYTES
from rushes.tasks import together

_FINAL = [code.value for code in Code if code.route != Route.RETRY]


async def local[T](method: Callable[..., Awaitable[T]], *arguments: Any, attempts: int = 10) -> T:
    """With 0 attempts, it tries until it is done."""
    retries = RetryPolicy(
        maximum_interval=timedelta(seconds=10), maximum_attempts=attempts, non_retryable_error_types=_FINAL
    )
    handle = workflow.start_local_activity_method(
        method, args=arguments, start_to_close_timeout=timedelta(minutes=5), retry_policy=retries
    )
    result: T = (await together(handle))[0]
    return result


async def value_of(place: Place, template: Any, scope: Mapping[str, Value]) -> Value:
    read = read_by(template, scope)
    stored = any(value.key for value in read.values())
    if not stored and len(encoded(data := evaluate(template, nested(read)))) <= INLINE_BYTES:
        return Value(data=data)
    return await local(FlowActivities.evaluate_large, place, template, read)


async def holds(place: Place, condition: str, scope: Mapping[str, Value]) -> bool:
    value = await value_of(place, condition, scope)
    return bool(value.key) or is_true(value.data, condition)  # what is large is not empty


async def text_of(place: Place, template: str, scope: Mapping[str, Value]) -> str:
    """A reason or a prompt. It is never empty, and anything but text is written as JSON."""
    value = await value_of(place, template, scope)
    if value.key:
        return "(too long to show)"
    return (value.data if value.data and isinstance(value.data, str) else json.dumps(value.data))[:2000]
