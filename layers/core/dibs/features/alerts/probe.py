"""Finds out who would hear: it sends a test alert to the channels, and asks about the topic."""

from concurrent.futures import ThreadPoolExecutor

from dibs.config.channels import MOST_CHANNELS, Channel, PagerDutyChannel, SnsChannel
from dibs.features.alerts import channels
from dibs.model.alerts import Alert, Audience, ChannelTest, ChannelTestRequest, State
from dibs.model.effects import DeliveryFailed
from dibs.model.fields import Page
from dibs.model.ids import new_id
from dibs.model.keys import Scope
from dibs.model.problems import Code, Rejected
from dibs.runtime.http.routing import Reply, Request, Router
from dibs.runtime.services import Services
from dibs.system.topics import audience_of

router = Router()


@router.route(
    "POST /v1/channels/test",
    [Scope.OPERATE],
    answers={200: Page[ChannelTest]},
    refusals=[Code.NOT_FOUND],
)
def probe_channels(services: Services, request: Request, body: ChannelTestRequest) -> Reply:
    """Send a test alert to one channel or to all, whatever their routing."""
    wanted = body.channel
    services.settings.forget()  # This is often the first call after a push.
    configured = services.settings.credentials.channels
    if wanted and wanted not in configured:
        raise Rejected(Code.NOT_FOUND, f"No channel has that name. Use: {', '.join(configured)}.")
    names = [wanted] if wanted else list(configured)
    with ThreadPoolExecutor(MOST_CHANNELS) as threads:
        results = threads.map(lambda name: _try(services, name, configured[name]), names)
        return Reply(200, Page(list(results)))


@router.route("GET /v1/topic", [Scope.READ], answers={200: Audience})
def get_topic(services: Services, _request: Request) -> Reply:
    """Say whether anyone hears the stack's SNS topic, to which its alarms go."""
    return Reply(200, audience_of(services.aws, services.topic_arn))


def _try(services: Services, name: str, channel: Channel) -> ChannelTest:
    now = services.clock.now()
    alert = Alert(
        key=f"dibs/test/{new_id(now)}",
        title=f"Test of the channel {name}",
        severity=channel.least_severe,
        body="Someone ran `dibs channel test`. Nothing is wrong.",
    )
    try:
        answer = channels.send(
            services, channel, channels.Notice(new_id(now), State.FIRING, alert, now)
        )
        if isinstance(channel, PagerDutyChannel):  # Or the test would leave an incident open.
            channels.send(
                services,
                channel,
                channels.Notice(new_id(now), State.RESOLVED, alert, now, others=[""]),
            )
    except DeliveryFailed as failure:
        return ChannelTest(name, False, f"{failure} {failure.said}".strip())
    if isinstance(channel, SnsChannel):
        audience = audience_of(services.aws, channel.topic_arn)
        if audience.is_heard is False:
            return ChannelTest(name, False, f"reached nobody. {audience.advice}")
        if audience.advice:
            answer = f"{answer}. {audience.advice}"
    return ChannelTest(name, True, answer)
