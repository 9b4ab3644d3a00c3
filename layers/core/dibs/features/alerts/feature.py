from datetime import timedelta

from dibs.features.alerts import effects, probe, routes, watchdog, workers
from dibs.features.alerts.delivery import arrivals, format2
from dibs.features.alerts.delivery import workers as delivery
from dibs.features.alerts.delivery.rows import ChannelRow, DeliveryRow
from dibs.features.alerts.rows import AlertRow
from dibs.features.alerts.silences import SilencesRow
from dibs.model.effects import OwnAlert
from dibs.runtime.feature import EffectHandler, Feature

FEATURE = Feature(
    routes=[*routes.router, *probe.router],
    rows=[
        AlertRow,
        DeliveryRow,
        ChannelRow,
        arrivals.OverflowRow,
        format2.ReceiptsRow,
        SilencesRow,
        watchdog.WatchdogRow,
    ],
    handlers=[
        EffectHandler(
            effects.Notify, arrivals.notify, patience=timedelta.max, retry=arrivals.notify_again
        ),
        EffectHandler(effects.Send, delivery.send),
        EffectHandler(effects.SendLater, delivery.send_later),
        EffectHandler(effects.Record, workers.record_events),
        EffectHandler(OwnAlert, workers.own_alert),
        EffectHandler(watchdog.Ping, watchdog.ping, patience=timedelta(seconds=30)),
        *(
            EffectHandler(
                old, lambda services, effect: arrivals.notify(services, effect.as_notify())
            )
            for old in (format2.KeepReceipt, format2.DeferResolve)
        ),
        EffectHandler(format2.LateResolve, workers.late_resolve),
    ],
    sweeps={AlertRow: workers.sweep_key, ChannelRow: delivery.set_timer},
    ticks=[watchdog.tick, delivery.tick],
)
