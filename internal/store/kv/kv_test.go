package kv_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"extauthz/internal/store/kv"
	"extauthz/internal/store/memcached"
	"extauthz/internal/store/postgres"
	"extauthz/internal/store/sqlite"
	"extauthz/internal/store/storetest"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/throttle"
	"extauthz/test/rig"
)

// connect opens one more replica's connection to a back end.
type connect func() kv.Node

func onEachBackend(t *testing.T, test func(t *testing.T, r *rig.Rig, connect connect)) {
	t.Parallel()
	for name, start := range map[string]func(*rig.Rig) string{
		"memcached": func(r *rig.Rig) string { return r.Memcached().URL },
		"postgres":  func(r *rig.Rig) string { return r.Postgres().URL },
		"sqlite":    (*rig.Rig).SQLite,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			url := start(r)
			test(t, r, func() kv.Node { return open(r, url) })
		})
	}
}

func open(r *rig.Rig, rawURL string) kv.Node {
	url, err := storeurl.Parse(rawURL)
	r.Must(err)
	connect, err := map[string]func(*storeurl.URL) (kv.Connect, error){
		"postgres": postgres.Parse, "sqlite": sqlite.Parse, "memcached": memcached.Parse,
	}[url.Scheme](url)
	r.Must(err)
	nodes, err := connect(storetest.Options())
	r.Must(err)
	r.Cleanup(func() { _ = nodes[0].Close() })
	return nodes[0]
}

func storeOn(r *rig.Rig, node kv.Node) *kv.Store {
	store := kv.New(storetest.Options(), node)
	r.Cleanup(func() { _ = store.Close() })
	return store
}

// storeAt is storeOn for a test that sets the time.
func storeAt(r *rig.Rig, node kv.Node, clock *storetest.Clock) *kv.Store {
	options := storetest.Options()
	options.Clock = clock.Now
	store := kv.New(options, node)
	r.Cleanup(func() { _ = store.Close() })
	return store
}

func TestConformance(t *testing.T) {
	onEachBackend(t, func(t *testing.T, r *rig.Rig, connect connect) {
		clock := new(storetest.Clock)
		storetest.Run(t, storetest.Subject{Store: storeAt(r, connect(), clock), Clock: clock})
	})
}

// swap returns the value at key, and replaces it unless value is empty.
func swap(r *rig.Rig, node kv.Node, key, value string, life time.Duration) (found string) {
	cell := &kv.Cell{Key: key}
	r.Must(node.Swap(context.Background(), []*kv.Cell{cell}, func(now throttle.Micros) {
		found = string(cell.Value)
		cell.Value, cell.Changed, cell.Expires = []byte(value), value != "", now+throttle.Micros(life.Microseconds())
	}))
	return found
}

func newCharge(rate string) (charge throttle.Charge, key string) {
	charge = throttle.Charge{Limit: storetest.Limit(throttle.Limit{Scope: "s", By: "user"}, rate), Caller: storetest.NewCaller(), Cost: 1}
	return charge, string(charge.Count().AppendKey(nil, storetest.Options().Prefix))
}

func TestARecordThatCannotBeReadIsNeverOverwritten(t *testing.T) {
	onEachBackend(t, func(t *testing.T, r *rig.Rig, connect connect) {
		node := connect()
		store := storeOn(r, node)
		for value, resettable := range map[string]bool{"\x02newer": false, "\x01corrupt": true} {
			charge, key := newCharge("5/hour")
			swap(r, node, key, value, time.Hour)
			if err := store.Do(throttle.Take, storetest.Deadline(), []throttle.Charge{charge}); err == nil || swap(r, node, key, "", 0) != value {
				t.Errorf("a take on %q gave %v, and left %q", value, err, swap(r, node, key, "", 0))
			}
			if err := store.Do(throttle.Reset, storetest.Deadline(), []throttle.Charge{charge}); (err == nil) != resettable {
				t.Errorf("a reset of %q gave %v", value, err)
			}
		}
	})
}

func TestValuesKeepTheirFormat(t *testing.T) {
	onEachBackend(t, func(t *testing.T, r *rig.Rig, connect connect) {
		node := connect()
		charge, key := newCharge("5/hour")
		swap(r, node, key, "\x01"+string(make([]byte, 12))+"\x0e\xaf\xd5\x69\x17\xa0\x00\x00\x00\x00\x00\x02", time.Hour)
		store := storeAt(r, node, new(storetest.Clock))
		if got := storetest.Do(t, store, throttle.Peek, charge)[0]; got.Remaining != 3 || got.Reset.Seconds() != 3600 {
			t.Errorf("a record of two requests reads as %+v", got.Result)
		}
	})
}

func TestReplicasThatStartTogetherAndTakeInOppositeOrdersAllFinish(t *testing.T) {
	onEachBackend(t, func(t *testing.T, r *rig.Rig, connect connect) {
		a, _ := newCharge("1000/hour")
		b, _ := newCharge("1000/day")
		var replicas sync.WaitGroup
		for i := range 6 {
			limiter := throttle.NewLimiter(throttle.Config{
				Stores: map[string]throttle.Store{throttle.DefaultStore: storeOn(r, connect())}, Timeout: time.Minute,
			})
			replicas.Go(func() {
				for range 25 {
					if got := limiter.Take(time.Now(), storetest.Deadline(), [][]throttle.Charge{{a, b}, {b, a}}[i%2]); got != (throttle.Outcome{}) {
						t.Errorf("replica %d: %+v", i, got)
					}
				}
			})
		}
		replicas.Wait()
		store := storeOn(r, connect())
		for _, charge := range []throttle.Charge{a, b} {
			if left := storetest.Do(t, store, throttle.Peek, charge)[0].Remaining; left != 850 {
				t.Errorf("%d are left of %s, want 850", left, charge.Limit.Rate)
			}
		}
	})
}

func TestExpiredRecordsLeaveAndTheLargestStays(t *testing.T) {
	onEachBackend(t, func(t *testing.T, r *rig.Rig, connect connect) {
		node, largest, longKey := connect(), strings.Repeat("x", 1+10_002*12), strings.Repeat("k", 400)
		swap(r, node, "old", "x", -time.Second)
		swap(r, node, longKey, largest, time.Hour)
		storeOn(r, connect()) // a replica sweeps when it starts
		r.Await("the expired record to leave", func() bool { return swap(r, node, "old", "", 0) == "" })
		if swap(r, node, longKey, "", 0) != largest {
			t.Error("the live record is gone")
		}
	})
}

func TestMemcachedKeepsA31DayMonth(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Memcached()
	charge, key := newCharge("5/31d")
	storetest.Do(t, storeOn(r, open(r, server.URL)), throttle.Take, charge)

	conn, err := net.Dial("tcp", server.Addr)
	r.Must(err)
	defer conn.Close()
	fmt.Fprintf(conn, "mg %s t\r\n", key)
	var seconds int
	_, err = fmt.Fscanf(bufio.NewReader(conn), "HD t%d", &seconds)
	if month := 31 * 86400; err != nil || seconds < month-120 || seconds > month+120 {
		t.Errorf("the item lives %d s (%v), want %d", seconds, err, month)
	}
}
