"""A daily task that runs once, however many copies of Celery beat send it.

Set CELERY_BROKER_URL, DIBS_URL and DIBS_API_KEY, and run: celery -A celery_tasks worker --beat
"""

from datetime import date

from celery import Celery
from celery.schedules import crontab

from dibs import Client, WindowFailed, current_run

dibs = Client()
app = Celery("digests")
app.conf.timezone = "UTC"
app.conf.beat_schedule = {"digest": {"task": "digest", "schedule": crontab(minute=0, hour=9)}}


@app.task(
    name="digest",
    autoretry_for=(Exception,),
    dont_autoretry_for=(WindowFailed,),
    max_retries=5,
    retry_backoff=True,
    # The task of a worker that is killed goes back to the queue.
    acks_late=True,
    reject_on_worker_lost=True,
)
@dibs.once("digest", cron="0 9 * * *", retries=1, wait=True)
def digest() -> None:
    send_digest(current_run().window_start.date())


def send_digest(day: date) -> None:
    print(f"Sending the digest for {day}")
