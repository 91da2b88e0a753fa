package k8s

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"extauthz/test/rig"
)

// awaitCountIn sends requests to the Service's port until one is counted in store. On a busy
// machine the first may outlast the shipped store timeout.
func awaitCountIn(store *redis.Client, p *Pods) {
	port := p.Object("Service", "extauthz").Text("spec/ports/grpc/targetPort")
	client := p.rig.Envoy(p.Replica().Ports[port]).Client()
	p.rig.Await("a count to reach Redis", func() bool {
		if reply := client.Get("/"); reply.Header.Get("X-Rate-Limit-Limit") == "" {
			p.rig.Fatalf("a request was not limited: %+v", reply)
		}
		return len(store.Keys(context.Background(), "*{*}*").Val()) > 0
	})
}

func signIn(p *Pods) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: p.Redis.Addr, Password: p.Secret["password"], ReadTimeout: rig.Patience})
	p.rig.Cleanup(func() { _ = client.Close() })
	return client
}

func TestOverlaysCountInTheBundledRedis(t *testing.T) {
	forEachOverlay(t, func(_ *testing.T, m Manifests) {
		pods := WithBundledRedis(m)
		awaitCountIn(signIn(pods), pods)
	})
}

func TestBaseCountsInTheRedisOfItsSecret(t *testing.T) {
	r := rig.New(t)
	store, m := r.Redis(), Build(r, "base")
	if m.Object("Deployment", "extauthz").All("optional") != nil {
		t.Error("the Deployment would start without its Secret, and count in memory")
	}
	awaitCountIn(store.Client, &Pods{Manifests: m, Secret: map[string]string{"url": store.URL}})
}

func TestBundledRedisGuardsItsCounts(t *testing.T) {
	pods := WithBundledRedis(Build(rig.New(t), "istio-gateway"))
	if err := pods.Redis.Client.DBSize(t.Context()).Err(); err == nil || !strings.Contains(err.Error(), "NOAUTH") {
		t.Errorf("a client with no password got %v", err)
	}
	client := signIn(pods)
	if policy := client.ConfigGet(t.Context(), "maxmemory-policy").Val(); policy["maxmemory-policy"] != "noeviction" {
		t.Errorf("Redis may evict: %v", policy)
	}
	pods.rig.Must(client.Set(t.Context(), "count", "7", 0).Err())
	pods.Redis.Stop()
	pods.Redis.Restart()
	if count, err := signIn(pods).Get(t.Context(), "count").Result(); count != "7" {
		t.Errorf("after a restart the count is %q (%v), want 7", count, err)
	}
}

func TestReplicaDrainsWithinItsGracePeriod(t *testing.T) {
	r := rig.New(t)
	pods := WithBundledRedis(Build(r, "istio-gateway"))
	replica := pods.Replica()
	if !replica.Passes("livenessProbe") {
		t.Error("the liveness probe fails")
	}
	if reply := r.Client(replica.Ports["metrics"]).Get("/metrics"); reply.Status != http.StatusOK {
		t.Errorf("/metrics answers %d", reply.Status)
	}

	start := time.Now()
	replica.Signal(syscall.SIGTERM)
	replica.Await("the readiness probe alone to fail", func() bool {
		return !replica.Passes("readinessProbe") && replica.Passes("livenessProbe")
	})
	if code := replica.Wait(); code != 0 {
		t.Errorf("the exit code is %d", code)
	}
	seconds := rig.Decode[int](replica.deployment.At(podSpec + "/terminationGracePeriodSeconds"))
	if took := time.Since(start); took >= time.Duration(seconds)*time.Second {
		t.Errorf("stopping took %v, and the kubelet kills after %d s", took, seconds)
	}
}

func TestDeploymentIsSafeToRun(t *testing.T) {
	m := Build(rig.New(t), "base")
	deployment := m.Object("Deployment", "extauthz")
	for path, want := range map[string]string{
		podSpec + "/enableServiceLinks":                       "false",
		podSpec + "/securityContext/runAsNonRoot":             "true",
		container + "/securityContext/readOnlyRootFilesystem": "true",
	} {
		if got := deployment.Text(path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	if ports := deployment.Items(container + "/ports"); len(ports) != 2 {
		t.Errorf("%d ports are exposed, want only checks and metrics", len(ports))
	}
	if least := rig.Decode[int](m.Object("HorizontalPodAutoscaler", "extauthz").At("spec/minReplicas")); least < 2 {
		t.Errorf("the autoscaler may leave %d replicas", least)
	}
}
