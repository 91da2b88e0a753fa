// Command bench measures extauthz beside envoyproxy/ratelimit and Limitador.
//
// It starts every server itself, on loopback, and gives each a turn in every
// round, so that a machine whose speed drifts slows all alike. A turn counts
// only if its verdicts are right. What is measured is the table in rows.go.
// CPU and memory come from /proc, so it needs Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"extauthz/test/rig"
)

var (
	rounds   = flag.Int("rounds", 5, "turns that each contestant gets")
	seconds  = flag.Float64("seconds", 1, "measured time of a turn")
	only     = flag.String("only", "", "run only the groups (targets, variants, costs, stores, commands, exactness) or rows whose name matches this `regexp`")
	out      = flag.String("out", "", "also write results.md and headline.svg to this `directory`")
	constant = flag.String("constant", "", "be the server that answers a constant, on this loopback `address`")
)

// warmUp comes before each turn's measured time.
const warmUp = 400 * time.Millisecond

func main() {
	flag.Parse()
	rig.Main(func(r *rig.Rig) {
		if *constant != "" {
			r.Must(serveConstant(*constant))
			return
		}
		if *rounds < 1 || *seconds < 0.1 || flag.NArg() > 0 {
			r.Fatalf("want only flags, with -rounds at least 1 and -seconds at least 0.1")
		}
		benchmark(r)
	})
}

func benchmark(r *rig.Rig) {
	pattern, err := regexp.Compile("(?i)" + *only)
	r.Must(err)
	chosen := choose(groups(), pattern)
	if len(chosen) == 0 {
		r.Fatalf("no group or row matches -only %q", *only)
	}
	absent := absentPeers()
	fmt.Print(absent)

	var all []*scores
	var tables string
	invalid := 0
	for _, g := range chosen {
		s := play(r, g)
		fmt.Print(s.markdown())
		all, tables, invalid = append(all, s), tables+s.markdown(), invalid+len(s.problems)
	}
	if *out != "" {
		write(r, "results.md", conditions(r)+absent+tables)
		if svg := chart(all); svg != "" {
			write(r, "headline.svg", svg)
		}
	}
	if invalid > 0 {
		r.Fatalf("%d turns were invalid, and are listed under their tables", invalid)
	}
}

// choose keeps the groups that match, and the matching rows of the others.
func choose(all []group, pattern *regexp.Regexp) (chosen []group) {
	for _, g := range all {
		if !pattern.MatchString(g.name) {
			g.rows = slices.DeleteFunc(g.rows, func(row row) bool { return !pattern.MatchString(row.name) })
		}
		if len(g.rows) > 0 {
			chosen = append(chosen, g)
		}
	}
	return chosen
}

func write(r *rig.Rig, name, content string) {
	r.Must(os.MkdirAll(*out, 0o755))
	r.Must(os.WriteFile(filepath.Join(*out, name), []byte(content), 0o644))
}
