package server

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/fleet"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// lastWriteBackWithin bounds the write-back of a replica that stops.
const lastWriteBackWithin = 3 * time.Second

// startLimiter also starts the heartbeat and the write-backs. stop must be called before the stores close.
func (s *server) startLimiter(ctx context.Context) (limiter *throttle.Limiter, stop func()) {
	member := fleet.NewMember(s.stores.Roll(), s.Log)
	s.metrics.CountReplicas(member.Size)
	outage := throttle.Outage{Forgot: func(limit string) { s.symptoms.Report(symptom.OutageEvicts, limit) }}
	if s.SplitInOutage {
		outage.Replicas = member.Size
	}
	limiter = throttle.NewLimiter(throttle.Config{
		Stores:       s.stores.ByName,
		Timeout:      s.StoreTimeout,
		Outage:       outage,
		NoStoreFails: s.stores.AllInProcess(),
	})

	s.metrics.CountUnwritten(limiter.Unwritten)

	running, cancel := context.WithCancel(ctx)
	var work sync.WaitGroup
	work.Go(func() { member.Run(running) })
	work.Go(func() { limiter.KeepWritingBack(running) })
	return limiter, func() {
		cancel()
		work.Wait()
		last, cancel := context.WithTimeout(ctx, lastWriteBackWithin)
		defer cancel()
		limiter.WriteBack(last)
		if counts := limiter.Unwritten(); counts > 0 {
			s.Log.Warn("a store is still away, so it will not learn what these counts passed meanwhile", zap.Int("counts", counts))
		}
	}
}
