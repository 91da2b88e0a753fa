package kv

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"extauthz/internal/throttle"
)

// rollLasts is how long the list of replicas outlives the last of them.
const rollLasts = throttle.Micros(time.Minute / time.Microsecond)

// Heartbeat makes the store a fleet.Roll. The replicas are one JSON object,
// which has the moment at which each counts as gone.
func (s *Store) Heartbeat(ctx context.Context, name, replica string, lasts time.Duration) (live int, err error) {
	for {
		cell := s.namedCell(name)
		err = s.swapNamed(ctx, cell, func(now throttle.Micros) {
			goneAt := map[string]throttle.Micros{}
			if json.Unmarshal(cell.named(), &goneAt) != nil || goneAt == nil {
				goneAt = map[string]throttle.Micros{} // a list that is missing or damaged starts anew
			}
			goneAt[replica] = now + throttle.Micros(lasts.Microseconds())
			maps.DeleteFunc(goneAt, func(_ string, at throttle.Micros) bool { return at <= now })
			live = len(goneAt)
			encoded, _ := json.Marshal(goneAt) // it has only strings and numbers
			cell.setNamed(encoded, now+rollLasts)
		})
		if err != nil || !cell.Lost {
			return live, err
		}
	}
}
