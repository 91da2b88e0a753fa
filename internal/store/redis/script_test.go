package redis

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"extauthz/internal/store/batch"
	"extauthz/internal/store/storetest"
	"extauthz/internal/throttle"
	"extauthz/test/rig"
)

// BenchmarkScript reports the time that Redis itself spends on a check, for
// 10,000 callers whose windows have a few entries.
func BenchmarkScript(b *testing.B) {
	for _, size := range []int{1, 64} {
		b.Run(fmt.Sprint(size, " in a batch"), func(b *testing.B) {
			r := rig.New(b)
			server := r.Redis()
			n := &node{Store: &Store{patientClient: server.Client, options: storetest.Options()}}
			limit := storetest.Limit(throttle.Limit{Scope: "api", By: "user"}, "10000/day")
			checks := 0
			for b.Loop() {
				calls := make([]*batch.Call, size)
				for i := range calls {
					caller := throttle.Digest{byte(checks % 100), byte(checks / 100 % 100)}
					calls[i] = &batch.Call{Op: throttle.Take, Deadline: storetest.Deadline(), Charges: []throttle.Charge{{Limit: limit, Caller: caller, Cost: 1}}}
					checks++
				}
				r.Must(n.send(b.Context(), calls))
			}
			stats := server.Client.Info(b.Context(), "commandstats").Val()
			micros, err := strconv.Atoi(regexp.MustCompile(`cmdstat_evalsha:calls=\d+,usec=(\d+)`).FindStringSubmatch(stats)[1])
			r.Must(err)
			b.ReportMetric(1000*float64(micros)/float64(checks), "redis-ns/check")
		})
	}
}
