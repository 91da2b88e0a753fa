package main

import (
	"fmt"
	"time"
)

// A group is one table of the report.
type group struct {
	name, about string
	rows        []row
	moreRounds  int // for each that other groups get
}

// A row compares one measure of extauthz with the best of some others.
type row struct {
	name    string
	measure measure
	ours    entry
	others  []entry
	target  target
}

// An entry is a server doing some work.
type entry struct {
	server *server
	work   *work
}

func (s *server) on(w *work) entry { return entry{s, w} }

func each(w *work, servers ...*server) (entries []entry) {
	for _, s := range servers {
		entries = append(entries, s.on(w))
	}
	return entries
}

// A measure reads one figure from a turn.
type measure struct {
	unit         string
	moreIsBetter bool
	of           func(sample) float64
}

var (
	perSecond      = measure{"/s", true, func(s sample) float64 { return s.perSecond }}
	p50            = measure{" µs", false, func(s sample) float64 { return micros(s.p50) }}
	p99            = measure{" µs", false, func(s sample) float64 { return micros(s.p99) }}
	cpuPerCheck    = measure{" µs", false, func(s sample) float64 { return micros(s.serverCPU+s.redisCPU) / s.calls }}
	redisBusy      = measure{"% of a core", false, func(s sample) float64 { return 100 * micros(s.redisCPU) / micros(s.elapsed) }}
	resident       = measure{" MB", false, func(s sample) float64 { return s.resident / 1e6 }}
	bytesPerCheck  = measure{" B", false, func(s sample) float64 { return s.recordBytes / s.allowed }}
	bytesPerRecord = measure{" B", false, func(s sample) float64 { return s.recordBytes }}
	passed         = measure{"", false, func(s sample) float64 { return s.allowed }}
)

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// atLeastAsGood compares two figures, or two ratios, of this measure.
func (m measure) atLeastAsGood(a, b float64) bool {
	return a == b || a > b == m.moreIsBetter
}

// A target is what a row's median must reach, and what it aims for. The zero target asks nothing.
type target struct {
	must, aim      float64
	onRatio, exact bool
}

func ratio(must, aim float64) target { return target{must: must, aim: aim, onRatio: true} }
func bound(must, aim float64) target { return target{must: must, aim: aim} }
func exactly(n float64) target       { return target{must: n, exact: true} }

func (t target) describe(m measure) string {
	sign := "≤"
	if m.moreIsBetter {
		sign = "≥"
	}
	switch {
	case t.exact:
		return fmt.Sprintf("exactly %g", t.must)
	case t.onRatio:
		return fmt.Sprintf("%s %.2gx, aim %.2gx", sign, t.must, t.aim)
	default:
		return fmt.Sprintf("%s %g%s, aim %g", sign, t.must, m.unit, t.aim)
	}
}

func (t target) judge(m measure, figures, ratios series) string {
	if t.onRatio {
		figures = ratios
	}
	switch {
	case len(figures) == 0:
		return "not measured"
	case t.exact && figures.least() == t.must && figures.most() == t.must:
		return "met"
	case t.exact || !m.atLeastAsGood(figures.median(), t.must):
		return "**missed**"
	case m.atLeastAsGood(figures.median(), t.aim):
		return "met, and the aim"
	default:
		return "met"
	}
}
