package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"extauthz/test/load"
	"extauthz/test/rig"
)

func TestTwoReplicasPassExactlyTheLimitAndCountsSurviveAKill(t *testing.T) {
	onStores(t, recordStores, func(r *rig.Rig, store string) {
		const policy = "default: user\nscopes: {user: 100/hour}"
		replicas := []*rig.Extauthz{serve(r, policy, "--store", store), serve(r, policy, "--store", store)}

		floodPassesExactly100(r, r.Envoy(replicas[0].Addr, replicas[1].Addr))

		for _, replica := range replicas {
			equal(r, "degraded checks", replica.Metric(checksTotal, "verdict=degraded"), 0)
			replica.Kill()
		}
		refused(r, r.Envoy(serve(r, policy, "--store", store).Addr).User("0"), "/", 100)
	})
}

func TestEveryAlgorithmCostAndShadowOnEveryStore(t *testing.T) {
	onStores(t, recordStores, func(r *rig.Rig, store string) {
		envoy, limiter := behind(r, store, `
default: all
scopes:
  all: [{rate: 6/hour, by: all}, {rate: 9/day, algorithm: allowance}, 8/month, {rate: 3/day, shadow: true}]
  upload: {rate: 2/month, cost: 2}`, route("/double", "cost: 2"), route("/both", "scope: [all, upload]"))
		client := envoy.Client()

		passes(r, client, "/double", 4, 6)
		statuses(r, client, get, "/both", ok, tooMany, tooMany)
		passes(r, client, "/double", 1, 6)
		answers(r, client, "/double", tooMany, 1, 6)
		equal(r, "checks that the shadow would refuse", limiter.Metric(checksTotal, "verdict=shadow-refused"), 1)
	})
}

func TestLimitsInDifferentStoresAreAllOrNothing(t *testing.T) {
	r := parallel(t)
	const policy = `
identity: {user: {claim: sub}}
stores: {billing: "${BILLING}", scratch: "none:"}
default: api
scopes:
  api: [2/hour, {rate: 3/month, by: all, store: billing}, {rate: 5/day, store: scratch}]`
	path := r.File("policy.yaml", policy)
	limiter := r.ExtauthzEnv([]string{"BILLING=" + r.SQLite()}, "--policy", path, "--store", r.Redis().URL)
	envoy := r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{limiter.Addr}, Edit: route("/ietf", "cost: 0, headers: ietf")})

	statuses(r, envoy.User("alice"), get, "/", ok, ok, tooMany, tooMany)
	statuses(r, envoy.User("bob"), get, "/", ok, tooMany, tooMany)
	contains(r, header(envoy.User("bob").Get("/ietf"), "RateLimit"), `"api-1";r=1;`, `"api-2";r=0;`, `"api-3";r=5`)

	reloads(limiter, "error", func() { r.Must(os.WriteFile(path, []byte(strings.Replace(policy, "none:", "memory:", 1)), 0o600)) })
	contains(r, limiter.Log(), "restart the server")
}

func TestNoneCountsNothingAndSaysSo(t *testing.T) {
	r := parallel(t)
	limiter := r.Extauthz("--rate", "1/hour", "--store", "none:")
	statuses(r, r.Envoy(limiter.Addr).Client(), get, "/", ok, ok, ok)
	contains(r, limiter.Log(), "counts nothing")
}

// outlasts checks that a fault gives 503 and charges nothing, and that counting then goes on.
func outlasts(r *rig.Rig, store string, left int, begin, end func()) *rig.Extauthz {
	r.Helper()
	limiter := serve(r, strict, "--store", store, "--store-timeout", "2s")
	alice := r.Envoy(limiter.Addr).User("alice")
	r.Await("the store to be up", func() bool { return limiter.Metric("extauthz_store_up") == 1 })
	passes(r, alice, "/", 2, 3)

	begin()
	statuses(r, alice, get, "/", unavailable)
	limiter.AwaitLog("the store is down")
	end()

	equal(r, "left afterwards", number(r, untilDecided(r, alice), "X-Rate-Limit-Remaining"), left)
	return limiter
}

func TestAStoreThatIsDownFollowsOnStoreError(t *testing.T) {
	t.Parallel()
	t.Run("memcached", func(t *testing.T) {
		r := parallel(t)
		server := r.Memcached()
		outlasts(r, server.URL, 2, server.Down, server.Restart)
	})
	t.Run("postgres", func(t *testing.T) {
		r := parallel(t)
		server := r.Postgres()
		outlasts(r, server.URL, 1, server.Down, server.Restart)
	})
}

// statement returns a maker of functions that run SQL, all on one connection of the test's own.
func statement(r *rig.Rig, store string) func(text string) func() {
	driver, source := "pgx", store
	if path, isFile := strings.CutPrefix(store, "sqlite:"); isFile {
		driver, source = "sqlite", path+"?_pragma=busy_timeout(60000)"
	}
	db, err := sql.Open(driver, source)
	r.Must(err)
	var conn *sql.Conn
	r.Cleanup(func() { r.Must(errors.Join(conn.Close(), db.Close())) })
	conn, err = db.Conn(context.Background())
	r.Must(err)
	return func(text string) func() {
		return func() {
			_, err := conn.ExecContext(context.Background(), text)
			r.Must(err)
		}
	}
}

func TestALockedDatabaseFollowsOnStoreError(t *testing.T) {
	onStores(t, []string{"postgres", "sqlite"}, func(r *rig.Rig, store string) {
		run, lock := statement(r, store), "BEGIN IMMEDIATE"
		if strings.HasPrefix(store, "postgres") {
			lock = "BEGIN; LOCK TABLE extauthz_records"
		}
		outlasts(r, store, 1, run(lock), run("ROLLBACK"))
	})
}

func TestTablesOfANewerFormatAreLeftAlone(t *testing.T) {
	onStores(t, []string{"postgres", "sqlite"}, func(r *rig.Rig, store string) {
		run := statement(r, store)
		limiter := outlasts(r, store, 1, run("UPDATE extauthz_format SET version = 2"), run("UPDATE extauthz_format SET version = 1"))
		contains(r, limiter.Log(), "upgrade extauthz")
	})
}

func TestAFullStoreFollowsOnStoreError(t *testing.T) {
	t.Parallel()
	fill := func(r *rig.Rig, addr string) {
		var result load.Result
		r.Await("the store to fill", func() bool {
			next := result.Calls()
			more, err := load.Run(t.Context(), load.Plan{
				Addr: addr, Call: load.Check(load.Small("api")), Callers: func(n int) int { return next + n },
				InFlight: 32, Count: 1000, For: time.Minute, Timeout: rig.Patience,
			})
			result.Add(more)
			return err == nil && result.Rejected > 0
		})
		equal(r, fmt.Sprint("some passed and none failed, in ", result), result.Allowed > 0 && result.Failed == 0, true)
	}
	t.Run("memcached", func(t *testing.T) {
		r := parallel(t)
		// Without -M it would evict. The large items make its 2 MB fill soon.
		fill(r, serve(r, strict, "--store", r.Memcached("-M", "-m", "2", "-n", "2000").URL).Addr)
	})
	t.Run("sqlite", func(t *testing.T) {
		r := parallel(t)
		addr := r.Addr()
		policy := r.File("policy.yaml", "identity: {user: {header: x-user-id}}\n"+strict)
		r.Start("sh", "-c", `ulimit -f 1000 && exec "$@"`, "sh", r.Binary(), "serve", "--policy", policy, "--store", r.SQLite(),
			"--store-timeout", "15s", "--listen", addr, "--metrics-listen", "off", "--admin-listen", "off").AwaitLog("serving")
		fill(r, addr)
	})
	t.Run("postgres", func(t *testing.T) {
		r := parallel(t)
		store := r.Postgres().URL
		run := statement(r, store)
		// A test cannot fill the disk, so a trigger raises the error that a full one does.
		limiter := serve(r, strict, "--store", store)
		alice := r.Envoy(limiter.Addr).User("alice")
		untilDecided(r, alice)
		run(`CREATE FUNCTION fail() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
			CREATE TRIGGER full_disk BEFORE INSERT ON extauthz_records EXECUTE FUNCTION fail()`)()
		statuses(r, alice, get, "/", unavailable)
		contains(r, limiter.Log(), `"sign":"store_error"`, "disk_full") // reads still work, so it never counts as down
		run("DROP TRIGGER full_disk ON extauthz_records")()
		equal(r, "left afterwards", number(r, untilDecided(r, alice), "X-Rate-Limit-Remaining"), 1)
	})
}

func TestAMemcachedThatHasEvictedIsReported(t *testing.T) {
	r := parallel(t)
	store := r.Memcached("-m", "2", "-n", "2000").URL
	first := serve(r, strict, "--store", store)
	_, err := load.Run(t.Context(), load.Plan{
		Addr: first.Addr, Call: load.Check(load.Small("api")), Callers: load.InTurn(3000), InFlight: 32, Count: 3000, For: time.Minute, Timeout: rig.Patience,
	})
	r.Must(err)

	serve(r, strict, "--store", store).AwaitLog("give Memcached more memory") // a replica looks when it starts
}

func TestAURLOfTheWrongKindGetsItsFix(t *testing.T) {
	r := parallel(t)
	sentinel := serve(r, strict, "--store", "redis://"+r.Sentinel().Sentinels[0].Addr)
	sentinel.AwaitLog("start the URL with redis+sentinel://")

	plain := r.Redis().Addr
	for _, scheme := range []string{"rediss://", "redis+cluster://", "memcached://"} {
		limiter := serve(r, strict, "--store", scheme+plain, "--store-timeout", "1s")
		limiter.AwaitLog("the right scheme, TLS and login")
		lacks(r, limiter.Log(), "store_slow")
	}

	for _, shard := range r.Cluster(2).Shards { // one has the key by which health is probed
		limiter := serve(r, strict, "--store", shard.URL)
		conn, peer := r.GRPC(limiter.Addr), 0
		limiter.Await("the advice", func() bool {
			peer++
			check(r, conn, connectionFrom(r, fmt.Sprint("192.0.2.", peer%256)))
			return strings.Contains(limiter.Log(), "start the URL with redis+cluster://")
		})
	}
}
