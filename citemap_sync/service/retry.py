"""When to try again, and how workers share what they learn about the service."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import tenacity

from citemap_sync.service.errors import Interrupted, ServiceError

T = TypeVar("T")

# The unit of every wait below.
SECOND = 1.0

_FAULT_ATTEMPTS = 5
_QUOTA_ATTEMPTS = 8
_DEADLINES = {"fault": 300, "quota": 300, "initializing": 120}
_SLOW_FAILURE = 0.5
_SLOW_FAILURES_BEFORE_SKIPPING = 3
_LONG_WAIT = 4


class Health:
    """What became of recent calls of one kind to one location."""

    def __init__(self) -> None:
        self.answered_at = 0.0
        self.outage: ServiceError | None = None  # a call ran out of retries, and none has been answered since
        self.slow_failures = 0

    def answered(self) -> None:
        self.answered_at, self.outage, self.slow_failures = time.monotonic(), None, 0


class Throttle:
    """After a 429 every worker waits, then they restart spaced out, since a burst would only bring the next one."""

    def __init__(self, sleep: Callable[[float], None]) -> None:
        self._sleep = sleep
        self._lock = threading.Lock()
        self._held_until = self._next_turn = self._gap = 0.0

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._held_until

    def hold(self, seconds: float) -> None:
        with self._lock:
            if not self.is_held:
                self._gap = min(max(2 * self._gap, 0.02 * SECOND), SECOND)
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    def stop_spacing(self) -> None:
        self._gap = 0

    def await_turn(self) -> None:
        while self.is_held or self._gap:
            with self._lock:
                turn = max(time.monotonic(), self._held_until, self._next_turn)
                self._next_turn = turn + self._gap
                self._gap = self._gap * 0.98 if self._gap > 0.001 * SECOND else 0
            self._sleep(turn - time.monotonic())
            if not self.is_held:
                return


class Retrier:
    def __init__(self, stop: threading.Event, announce: Callable[[str], None]) -> None:
        self._stop = stop
        self._announce = announce
        self._announced: dict[str, float] = {}
        self.throttle = Throttle(self.sleep)
        self.health: defaultdict[tuple[str, str], Health] = defaultdict(Health)

    def sleep(self, seconds: float) -> None:
        if self._stop.wait(max(0, seconds)):
            raise Interrupted

    def run(self, location: str, kind: str, action: Callable[[], T]) -> T:
        """In an outage a call gets one attempt, or none if calls fail slowly, so a long run fails fast."""
        health = self.health[location, kind]
        if health.outage and health.slow_failures >= _SLOW_FAILURES_BEFORE_SKIPPING:
            raise ServiceError("not-tried", "not tried, because this location keeps failing", health.outage.fix)
        attempts = _Attempts(health)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, ServiceError) and bool(error.transience)),
            before=attempts.start,
            wait=attempts.delay,
            stop=attempts.are_spent,
            before_sleep=self._before_sleep,
            sleep=self.sleep,
            reraise=True,
        )
        try:
            result = retrying(action)
        except ServiceError as error:
            if error.transience and not attempts.others_got_through:
                health.outage = error
                health.slow_failures += error.code == "timeout" or attempts.last_took > _SLOW_FAILURE
                self.throttle.stop_spacing()
            elif error.status and not error.transience:
                health.answered()
            raise
        health.answered()
        return result

    def _before_sleep(self, state: tenacity.RetryCallState) -> None:
        error, seconds, now = _error(state), state.upcoming_sleep, time.monotonic()
        if error.transience == "quota":
            self.throttle.hold(seconds)
        is_long = seconds >= _LONG_WAIT * SECOND or error.code == "timeout"
        if is_long and now >= self._announced.get(error.code, 0):
            self._announced[error.code] = now + max(seconds, 15 * SECOND)
            why = "a new connector is still starting" if error.transience == "initializing" else "trying again"
            self._announce(f"Waiting {seconds:.0f} s, {why}: {error.message}")


class _Attempts:
    """The retry policy of one call."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self._failures: defaultdict[str | None, int] = defaultdict(int)
        self._failed_at = time.monotonic()
        self._started_at = self._failed_at
        self.others_got_through = False
        self.last_took = 0.0

    def start(self, _state: tenacity.RetryCallState) -> None:
        self._started_at = time.monotonic()

    def delay(self, state: tenacity.RetryCallState) -> float:
        error = _error(state)
        self.others_got_through = self._health.answered_at > self._failed_at
        self._failed_at = time.monotonic()
        self.last_took = self._failed_at - self._started_at if error.transience == "fault" else 0
        if self.others_got_through:
            self._failures["quota"] = 0  # the quota refills, so this call's turn will come
        self._failures[error.transience] += 1
        doubling = 2.0 ** (self._failures[error.transience] - 1)
        if error.retry_after is not None:
            seconds = error.retry_after
        elif error.transience == "quota":
            seconds = min(30 * doubling, 60)
        else:
            seconds = doubling if error.transience == "fault" else 5
        return (seconds + random.uniform(0, min(seconds / 4 + 0.05, 2))) * SECOND

    def are_spent(self, state: tenacity.RetryCallState) -> bool:
        error, outage = _error(state), self._health.outage
        elapsed = state.seconds_since_start or 0
        if error.retry_after and state.upcoming_sleep > _DEADLINES["quota"] * SECOND:
            error.fix = f"The service asks for a wait of {error.retry_after:.0f} s. Run this again after that."
        return (
            (outage is not None and outage.transience == error.transience)
            or self._failures["fault"] >= _FAULT_ATTEMPTS
            or self._failures["quota"] >= _QUOTA_ATTEMPTS
            or elapsed + state.upcoming_sleep > _DEADLINES[error.transience or "fault"] * SECOND
        )


def _error(state: tenacity.RetryCallState) -> ServiceError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServiceError)
    return error
