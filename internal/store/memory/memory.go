// Package memory is the store that keeps counts in this process.
package memory

import (
	"sync"
	"time"

	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// DefaultMaxBytes holds about a million light callers.
const DefaultMaxBytes = 256 << 20

// everyNewcomer is the caller of the counts that newcomers share in a full store.
var everyNewcomer = throttle.Digest{}

// Store keeps counts within a bound in bytes. At the bound it drops expired
// records, then those least used relative to N, and never a full one. When it
// finds only full ones, newcomers share one overflow count for each limit.
type Store struct {
	maxBytes int
	now      func() throttle.Micros
	symptoms *symptom.Reporter

	mu    sync.Mutex
	table table
	// The counts of the step that holds mu, and their records.
	counts  []throttle.Count
	records []throttle.Record
}

// New returns an empty store that reads the time from now.
func New(maxBytes int, now func() throttle.Micros, symptoms *symptom.Reporter) *Store {
	return &Store{maxBytes: maxBytes, now: now, symptoms: symptoms, table: table{index: map[throttle.Count]int32{}}}
}

// Do never fails.
func (s *Store) Do(op throttle.Op, _ time.Time, charges []throttle.Charge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	newcomers := s.load(op, charges)
	if op.AddsToCounts() && !s.makeRoom(now, newcomers) {
		s.overflow()
	}
	changed, err := throttle.Apply(op, charges, s.records, now)
	if !changed {
		return err
	}
	for i, record := range s.records {
		s.table.save(s.counts[i], charges[i].Limit, record, now)
		charges[i].Shared = s.counts[i] != charges[i].Count()
	}
	return nil
}

// load finds the charges' records, and returns how many of them are new.
func (s *Store) load(op throttle.Op, charges []throttle.Charge) (newcomers int) {
	s.counts = s.counts[:0]
	s.records = s.records[:0]
	for i := range charges {
		count := charges[i].Count()
		if op == throttle.GiveBack && charges[i].Shared {
			count.Caller = everyNewcomer
		}
		record := s.table.load(count)
		if record == nil {
			newcomers++
		}
		s.counts = append(s.counts, count)
		s.records = append(s.records, record)
	}
	return newcomers
}

// Atomicity is AnyCounts.
func (s *Store) Atomicity() throttle.Atomicity { return throttle.AnyCounts }

// Close does nothing.
func (s *Store) Close() error { return nil }

// Eviction takes the lightest of a sample, so that it needs constant time. The
// sample grows to its larger size while it has only full counts.
const sampleSize, maxSampleSize = 32, 1024

// makeRoom reports whether the store is within its bound, after evicting what it must.
func (s *Store) makeRoom(now throttle.Micros, newcomers int) bool {
	s.table.sweep(now, 2*newcomers, 2*newcomers, s.counts) // expired records leave faster than new ones come
	for s.table.bytes >= s.maxBytes {
		lightest, found := s.table.sweep(now, sampleSize, maxSampleSize, s.counts)
		if s.table.bytes < s.maxBytes {
			break
		}
		if !found {
			return false
		}
		s.table.drop(lightest)
		s.symptoms.Report(symptom.MemoryEvicts, lightest.Name)
	}
	return true
}

// overflow turns this step's new counts into the shared ones.
func (s *Store) overflow() {
	for i := range s.counts {
		if s.records[i] == nil {
			s.counts[i].Caller = everyNewcomer
			s.records[i] = s.table.load(s.counts[i])
			s.symptoms.Report(symptom.MemoryFull, s.counts[i].Name)
		}
	}
}
