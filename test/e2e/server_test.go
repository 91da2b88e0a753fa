package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"extauthz/test/rig"
)

func TestTheServerAnswersProbesAndReflection(t *testing.T) {
	r := parallel(t)
	limiter := r.Extauthz("--rate", "1/hour")
	conn := r.GRPC(limiter.Addr)

	equal(r, "/healthz", r.Client(limiter.MetricsAddr).Get("/healthz").Status, http.StatusOK)
	equal(r, "gRPC health", serving(t, conn), true)

	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	r.Must(err)
	r.Must(stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{},
	}))
	services, err := stream.Recv()
	r.Must(err)
	contains(r, services.String(), "envoy.service.auth.v3.Authorization")
}

func TestSettingsComeFromTheEnvironmentAndFlagsWin(t *testing.T) {
	r := parallel(t)
	redis, addr := r.Redis(), r.Addr()
	server := r.StartEnv([]string{
		"EXTAUTHZ_LISTEN=" + addr,
		"EXTAUTHZ_METRICS_LISTEN=off", "EXTAUTHZ_ADMIN_LISTEN=off",
		"EXTAUTHZ_STORE=" + redis.URL,
		"EXTAUTHZ_STORE_PREFIX=from-env",
		"EXTAUTHZ_STORE_TIMEOUT=15s",
		"EXTAUTHZ_RATE=50/hour",
		"EXTAUTHZ_SHADW=true", "EXTAUTHZ_SERVICE_HOST=192.0.2.1",
	}, r.Binary(), "serve", "--rate", "2/hour")
	conn := r.GRPC(addr)
	server.Await("extauthz to serve", func() bool { return serving(t, conn) })

	exhaust(r, r.Envoy(addr).Client(), "/", 2)

	contains(r, strings.Join(redis.Keys(), "\n"), "from-env:")
	contains(r, server.Log(), `EXTAUTHZ_SHADW is no setting; did you mean \"EXTAUTHZ_SHADOW`)
	lacks(r, server.Log(), "SERVICE_HOST")
}

func TestSIGTERMStopsTheServerCleanly(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		limiter := r.Extauthz("--rate", "1/hour", "--store", store)
		exhaust(r, r.Envoy(limiter.Addr).Client(), "/", 1) // Envoy keeps its connections open

		equal(r, "exit code", limiter.Stop(), 0)

		for line := range strings.Lines(limiter.Log()) {
			var entry struct{ Level string }
			if json.Unmarshal([]byte(line), &entry) != nil || entry.Level == "error" {
				r.Fatalf("want JSON lines and no error, got: %s", line)
			}
		}
	})
}

func TestADrainingServerIsNotReadyButStillAnswers(t *testing.T) {
	r := parallel(t)
	limiter := r.Extauthz("--rate", "1/hour", "--drain-delay", "1h")
	conn := r.GRPC(limiter.Addr)

	limiter.Signal(syscall.SIGTERM)

	limiter.Await("readiness to drop", func() bool { return !limiter.Ready() && !serving(t, conn) })
	equal(r, "/healthz", r.Client(limiter.MetricsAddr).Get("/healthz").Status, http.StatusOK)
	equal(r, "a check", check(r, conn, connectionFrom(r, "192.0.2.1")), http.StatusOK)
}

func TestEnvoyLeavesAStoppingReplicaAndLosesNoCheck(t *testing.T) {
	r := parallel(t)
	args := []string{"--rate", "10/hour", "--store", r.Redis().URL, "--drain-delay", "1h"}
	leaving, staying := r.Extauthz(args...), r.Extauthz(args...)
	envoy := r.Envoy(leaving.Addr, staying.Addr)

	leaving.Signal(syscall.SIGTERM)
	r.Await("Envoy to notice", func() bool { return envoy.Stat("cluster.extauthz.membership_healthy") == 1 })
	leaving.Kill()

	exhaust(r, envoy.Client(), "/", 10)
	noCheckFailed(r, envoy)
}

func serving(t *testing.T, conn *grpc.ClientConn) bool {
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	return err == nil && reply.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
}
