package mesh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"syscall"
	"time"

	"extauthz/test/load"
	"extauthz/test/rig"
)

// flood has the client at 127.0.0.1 upload until meanwhile has returned, and
// checks that no more reach the application than its limit allows.
func (s *site) flood(conns, inFlight int, meanwhile func()) error {
	greetings, failed := s.app.Greetings(), s.failedChecks()
	finished := make(chan struct{})
	loadFailure := make(chan error, 1)
	go func() {
		plan := load.Plan{Addr: proxyAddr, Call: load.Get(load.Anonymous("/upload")), Conns: conns, InFlight: inFlight, For: time.Second, Timeout: rig.Patience}
		for range 120 {
			_, err := load.Run(context.Background(), plan)
			select {
			case <-finished:
			default:
				if err == nil {
					continue
				}
			}
			loadFailure <- err
			return
		}
		loadFailure <- errors.New("the flood ended before the trial")
	}()
	meanwhile()
	close(finished)
	err := <-loadFailure
	if reached, failedOpen := s.app.Greetings()-greetings, s.failedChecks()-failed; reached > uploads || failedOpen > 0 {
		err = errors.Join(err, fmt.Errorf("%d uploads reached the application, and %d checks failed", reached, failedOpen))
	}
	return err
}

func floodIsLimited(s *site) error {
	return s.flood(100, 100, func() {
		s.Must(load.Cancel(context.Background(), proxyAddr, load.Get(load.Anonymous("/upload")), 20, 1000))
	})
}

func stoppingAReplicaFailsNothingOpen(s *site) error {
	leaving := s.replicas[0]
	return s.flood(4, 25, func() {
		before := leaving.Checks()
		leaving.Await("the replica to get checks", func() bool { return leaving.Checks() > before+100 })
		leaving.Signal(syscall.SIGTERM)
		s.dropEndpoint(leaving)
		leaving.Wait()
	})
}

// aFrozenReplicaIsGivenUp freezes the last replica. A request would time out here if it waited for the check's timeout.
func aFrozenReplicaIsGivenUp(s *site) error {
	s.Await("health checks to run every second", func() bool { // Envoy Gateway's wait a minute after the first
		return !regexp.MustCompile(`(?m): [0-4]$`).MatchString(s.admin.Get("/stats?filter=extauthz.*health_check.attempt").Body)
	})
	s.replicas[1].Signal(syscall.SIGSTOP)
	for _, path := range []string{"/", "/upload"} {
		if reply := s.stranger().Get(path); reply.Status != http.StatusOK {
			return fmt.Errorf("with a frozen replica, %s got %d", path, reply.Status)
		}
	}
	return nil
}

// failingOpenAlerts checks that the alert's selector finds a counter of the requests that have just failed open.
func failingOpenAlerts(s *site) error {
	selector := regexp.MustCompile(`__name__=~"(.*?)"`).FindStringSubmatch(read(s.Rig, s.Path("deploy/monitoring/alerts.yaml")))[1]
	if !regexp.MustCompile(`(?m)^` + selector + `\{.*\} [1-9]`).MatchString(s.admin.Get("/stats/prometheus").Body) {
		return fmt.Errorf("no metric that matches %s has counted a request", selector)
	}
	return nil
}
