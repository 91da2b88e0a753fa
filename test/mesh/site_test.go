package mesh

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"extauthz/test/k8s"
	"extauthz/test/rig"
)

// proxyAddr is where every proxy takes requests: the port that the overlays expect.
const proxyAddr = "127.0.0.1:8080"

// A site is one overlay at work: a cluster, two replicas, an application and its proxy.
type site struct {
	*cluster
	overlay   string
	manifests k8s.Manifests
	replicas  []*k8s.Replica
	app       *rig.App
	admin     rig.Client // the proxy's
	callers   int
	// dropEndpoint does what Kubernetes does when a pod starts to stop.
	dropEndpoint func(*k8s.Replica)
}

// newSite starts all but the control plane and the proxy.
func newSite(r *rig.Rig, overlay string) *site {
	s := &site{cluster: startCluster(r), overlay: overlay, manifests: k8s.Build(r, overlay), app: r.App()}
	pods := k8s.WithBundledRedis(s.manifests)
	s.replicas = []*k8s.Replica{pods.Replica(), pods.Replica()}
	return s
}

// keys returns the application's JWKS, as a quoted string.
func (s *site) keys() string {
	return strconv.Quote(s.Client(s.app.Addr).Get("/.well-known/jwks.json").Body)
}

// startProxy starts Envoy on a bootstrap file that lacks only its admin port.
func (s *site) startProxy(bootstrap string) {
	addr := s.Addr()
	s.admin = s.Client(addr)
	bootstrap += "\nadmin: {address: {socket_address: {address: 127.0.0.1, port_value: " + portOf(addr) + "}}}\n"
	envoy := s.Start("envoy", "--config-path", s.File("envoy.yaml", bootstrap), "--concurrency", "1", "--disable-hot-restart", "--log-level", "warn")
	envoy.Await("Envoy to be ready", func() bool { return answers(s.admin, "/ready") })
	envoy.Await("checks to reach both replicas", func() bool {
		reply, err := s.Client(proxyAddr).Do(http.MethodGet, "/", "")
		return err == nil && reply.Status < http.StatusInternalServerError && s.replicas[0].Checks() > 0 && s.replicas[1].Checks() > 0
	})
}

// stranger returns an anonymous caller at an address that has not been seen.
func (s *site) stranger() rig.Client {
	s.callers++
	return s.Client(proxyAddr).From(fmt.Sprintf("127.1.%d.%d", s.callers/256, s.callers%256))
}

// newUser returns a name that has not been seen.
func (s *site) newUser() string {
	s.callers++
	return "user-" + strconv.Itoa(s.callers)
}

// failedChecks counts those that the proxy gave up on.
func (s *site) failedChecks() (failed int) {
	for line := range strings.Lines(s.admin.Get(`/stats?filter=^http\..*ext_authz.*\.error$`).Body) {
		count, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndex(line, " "):]))
		s.Must(err)
		failed += count
	}
	return failed
}

// degradedChecks counts those for which a replica gave up on its store.
func (s *site) degradedChecks() (degraded int) {
	for _, replica := range s.replicas {
		degraded += replica.Checks("verdict=degraded")
	}
	return degraded
}

// onTime returns the outcome of the first run of trial that passes, or in which no check was
// degraded. The shipped store timeout is in force, and a busy machine can outlast it.
func (s *site) onTime(trial func(*site) error) (outcome error) {
	s.Await("a trial with no late check", func() bool {
		before := s.degradedChecks()
		outcome = trial(s)
		return outcome == nil || s.degradedChecks() == before
	})
	return outcome
}
