package kv

import (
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

const (
	sweepChunkSize = 1000
	sweepPause     = 10 * time.Millisecond
)

// Sweep deletes the expired rows that one scan has found. It deletes them in
// chunks and pauses after each, so that no check waits long for a lock.
func Sweep[Row any](ctx context.Context, expired []Row, remove func([]Row) error) error {
	for chunk := range slices.Chunk(expired, sweepChunkSize) {
		if err := remove(chunk); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(sweepPause)
	}
	return nil
}
