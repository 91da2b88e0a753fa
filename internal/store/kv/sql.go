package kv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// SchemaVersion is the version of the SQL back ends' tables.
const SchemaVersion = 1

// CheckSchema refuses tables that a later release has changed.
func CheckSchema(version int) error {
	if version != SchemaVersion {
		return fmt.Errorf("the tables have format %d, and this release knows only %d; upgrade extauthz", version, SchemaVersion)
	}
	return nil
}

// Sweep deletes the expired rows that one scan has found. It goes a few at a
// time, so that it holds no check up for long.
func Sweep[Row any](ctx context.Context, expired []Row, remove func([]Row) error) error {
	for some := range slices.Chunk(expired, 1000) {
		if err := cmp.Or(remove(some), ctx.Err()); err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
