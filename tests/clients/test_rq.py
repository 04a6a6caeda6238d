"""An rq worker, as its own process, against a standalone server."""

import operator
import subprocess
import sys
from datetime import timedelta

import pytest
from redis import Redis
from rq import Queue, Worker

from tests.support.waiting import wait_until


@pytest.fixture
def queue(standalone):
    command = [
        sys.executable,
        "-m",
        "rq.cli",
        "worker",
        "--with-scheduler",
        "--url",
        standalone.url,
    ]
    with Redis.from_url(standalone.url) as connection, subprocess.Popen(command) as worker:
        try:
            wait_until(lambda: connection.info("clients")["blocked_clients"], "an idle worker")
            yield Queue(connection=connection)
        finally:
            worker.terminate()
        # If its pub/sub thread is quick, rq stops it only after one more read of 60 s.
        assert worker.wait(120) == 0
        assert Worker.count(connection) == 0


def outcome(job):
    return wait_until(job.latest_result, f"{job.description} to run")


def test_a_worker_runs_jobs_and_their_results_expire(standalone, queue):
    product = queue.enqueue(operator.mul, 6, 7, result_ttl=60)
    dependent = queue.enqueue(operator.add, 1, 2, depends_on=product)
    failing = queue.enqueue(operator.truediv, 1, 0)
    scheduled = queue.enqueue_in(timedelta(0), operator.neg, 5)

    assert [outcome(job).return_value for job in (product, dependent, scheduled)] == [42, 3, -5]
    assert "ZeroDivisionError" in outcome(failing).exc_string
    assert queue.failed_job_registry.get_job_ids() == [failing.id]

    standalone.advance(61)
    assert queue.fetch_job(product.id) is None
    assert queue.fetch_job(dependent.id).is_finished
