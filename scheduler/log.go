package scheduler

import (
	"strings"

	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

func logEvent(log zerolog.Logger, event rollout.Event) {
	level := zerolog.InfoLevel
	switch event.Type {
	case rollout.EventCheckFailed, rollout.EventJobDead, rollout.EventRolloutBlocked, rollout.EventRequestRejected, rollout.EventRouterUnhealthy,
		rollout.EventRequestsLost, rollout.EventEventsDropped:
		level = zerolog.WarnLevel
	}
	data := event.Data
	log.WithLevel(level).Str("app", data.App).Str("version", data.Version).Str("location", strings.Join(data.Locations, ",")).
		Str("job", data.Job).Str("event", string(event.Type)).Str("request", data.RequestID).Msg(data.Message)
}

func logFault(log *zerolog.Logger, fault leader.Fault) {
	line := log.Error().Err(fault.Err)
	for _, field := range [][2]string{{"app", fault.App}, {"location", fault.Location}, {"request", fault.Request}, {"stack", string(fault.Stack)}} {
		if field[1] != "" {
			line = line.Str(field[0], field[1])
		}
	}
	line.Msg(fault.Message)
}
