"""Jobs, and the fresh worker processes that run them. Internal."""

from waco_suite.running.channel import Channel
from waco_suite.running.environment import worker_environment
from waco_suite.running.jobs import Outcome, run_job

__all__ = ["Channel", "Outcome", "run_job", "worker_environment"]
