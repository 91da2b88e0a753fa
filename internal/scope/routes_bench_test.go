package scope_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"extauthz/internal/scope"
)

// BenchmarkResolveAmongManyRoutes matches requests against 10,000 routes, in random order.
func BenchmarkResolveAmongManyRoutes(b *testing.B) {
	const count = 10_000
	var text strings.Builder
	text.WriteString("default: s\nscopes: {s: {rate: 1/s, by: address}}\nroutes:\n")
	requests := make([]*scope.Described, count)
	for i, n := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		fmt.Fprintf(&text, "- {prefix: /v1/service%d/items/*/files, scope: s}\n", i)
		requests[i] = describe(fmt.Sprintf("path=/v1/service%d/items/7/files/a", n))
	}
	p := load(b, text.String())
	var resolution scope.Resolution
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		p.Resolve(requests[i%count], nil, &resolution)
	}
}
