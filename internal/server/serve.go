package server

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

// stopWithin bounds the wait for calls in flight, after the drain delay.
const stopWithin = 5 * time.Second

// serve opens the ports. It closes them when one fails, or drains them when ctx ends.
func (s *server) serve(ctx context.Context, ports []port) error {
	failed := make(chan error, len(ports))
	for _, p := range ports {
		listener, err := listen(p.flag, p.address)
		if err != nil {
			return err
		}
		defer p.close()
		go func() { failed <- p.serve(listener) }()
	}
	s.Log.Info("serving",
		zap.String("version", s.Version),
		zap.String("listen", s.Listen),
		zap.String("metrics_listen", s.MetricsListen),
		zap.String("admin_listen", s.AdminListen),
		zap.String("store", s.stores.Health()[0].Location),
		zap.Bool("shadow", s.Shadow))

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		s.drain(ports)
		return nil
	}
}

// drain fails the health checks, and goes on answering while the proxies
// notice. A proxy that is only told to go away would dial the same replica again.
func (s *server) drain(ports []port) {
	s.draining.Store(true)
	s.health.Shutdown()
	s.Log.Info("draining", zap.Duration("delay", s.DrainDelay))
	time.Sleep(s.DrainDelay)

	var draining sync.WaitGroup
	for _, p := range ports {
		if p.drain == nil {
			continue
		}
		draining.Go(func() {
			tooLong := time.AfterFunc(stopWithin, p.close)
			defer tooLong.Stop()
			p.drain()
		})
	}
	draining.Wait()
	s.Log.Info("stopped")
}
