// Package postgres is the record back end on PostgreSQL. A swap is one
// transaction, so many checks share one commit.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"extauthz/internal/store/batch"
	"extauthz/internal/store/kv"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/throttle"
)

// Swaps exclude each other by advisory locks, which unlike row locks also cover
// a row that does not exist yet. Keys share a few of them, so that the server's
// lock table cannot fill, and they are taken in order, so that none deadlock.
const (
	lockClass = "1702392929" // "exta"
	locks     = 256

	clock = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`

	createTables = `
		SELECT pg_advisory_xact_lock(` + lockClass + `, -1);
		CREATE TABLE IF NOT EXISTS extauthz_format (version integer NOT NULL);
		INSERT INTO extauthz_format SELECT 1 WHERE NOT EXISTS (SELECT FROM extauthz_format);
		CREATE TABLE IF NOT EXISTS extauthz_records (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL, expires bigint NOT NULL)
			WITH (fillfactor = 70)`

	undefinedTable = "42P01"
)

// Parse reads url, and returns the way to open its database.
func Parse(url *storeurl.URL) (kv.Connect, error) {
	config, err := pgxpool.ParseConfig(url.WithSecrets())
	if err != nil {
		// Before its last backquote the error repeats the URL.
		cause := err.Error()[strings.LastIndexByte(err.Error(), '`')+1:]
		return nil, fmt.Errorf("PostgreSQL cannot use it%s; write postgres://USER:PASSWORD@HOST/DATABASE", cause)
	}
	return func(batch.Options) ([]kv.Node, error) {
		pool, err := pgxpool.NewWithConfig(context.Background(), config)
		if err != nil {
			return nil, err
		}
		return []kv.Node{{Name: config.ConnConfig.Host, Backend: &backend{pool}}}, nil
	}, nil
}

type backend struct{ pool *pgxpool.Pool }

func (b *backend) Atomicity() throttle.Atomicity { return throttle.AnyCounts }

func (b *backend) Close() error {
	go b.pool.Close() // it waits for a server that may be frozen
	return nil
}

func (b *backend) Swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	err := b.swap(ctx, cells, change)
	if problem := new(pgconn.PgError); errors.As(err, &problem) && problem.Code == undefinedTable {
		if _, err = b.pool.Exec(ctx, createTables); err == nil {
			err = b.swap(ctx, cells, change)
		}
	}
	return err
}

// swap takes two round trips. The pool closes a connection that is released in
// the midst of a transaction, which rolls that back.
func (b *backend) swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	conn, err := b.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	now, err := read(ctx, conn, cells)
	if err != nil {
		return err
	}
	change(now)

	var keys []string
	var values [][]byte
	var expiries []int64
	for _, cell := range cells {
		if cell.Changed {
			keys, values, expiries = append(keys, cell.Key), append(values, cell.Value), append(expiries, int64(cell.Expires))
		}
	}
	var write pgx.Batch
	if len(keys) > 0 {
		write.Queue(`INSERT INTO extauthz_records SELECT * FROM unnest($1::text[], $2::bytea[], $3::bigint[])
			ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires`, keys, values, expiries)
	}
	write.Queue("COMMIT")
	return conn.SendBatch(ctx, &write).Close()
}

func read(ctx context.Context, conn *pgxpool.Conn, cells []*kv.Cell) (at throttle.Micros, err error) {
	keys, lockIDs := make([]string, len(cells)), make([]int32, len(cells))
	for i, cell := range cells {
		keys[i], lockIDs[i] = cell.Key, int32(crc32.ChecksumIEEE([]byte(cell.Key))%locks)
	}
	slices.Sort(lockIDs)

	var reads pgx.Batch
	reads.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	// A replica that freezes with locks held must not hold the others up for long.
	reads.Queue("SET LOCAL idle_in_transaction_session_timeout = '2s'")
	reads.Queue(`SELECT count(pg_advisory_xact_lock(`+lockClass+`, id)) FROM unnest($1::integer[]) AS id`, slices.Compact(lockIDs))
	reads.Queue(`SELECT max(version), ` + clock + ` FROM extauthz_format`).QueryRow(func(row pgx.Row) error {
		var version int
		if err := row.Scan(&version, &at); err != nil {
			return err
		}
		return kv.CheckSchema(version)
	})
	// A look-up for each key, so that no plan made while the table was small scans it.
	reads.Queue(`SELECT (SELECT value FROM extauthz_records WHERE key = wanted) FROM unnest($1::text[]) AS wanted`, keys).Query(func(rows pgx.Rows) error {
		for i := 0; rows.Next(); i++ {
			if err := rows.Scan(&cells[i].Value); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	err = conn.SendBatch(ctx, &reads).Close()
	return at, err
}

// Upkeep deletes expired rows. It skips those that a swap has locked, so it never waits for one.
func (b *backend) Upkeep(ctx context.Context) error {
	const isExpired = `expires < (SELECT ` + clock + `) AND (SELECT max(version) FROM extauthz_format) = $1`
	rows, _ := b.pool.Query(ctx, `SELECT ctid FROM extauthz_records WHERE `+isExpired, kv.SchemaVersion) // rows has the error too
	expired, err := pgx.CollectRows(rows, pgx.RowTo[pgtype.TID])
	if err != nil {
		return err
	}
	return kv.Sweep(ctx, expired, func(some []pgtype.TID) error {
		_, err := b.pool.Exec(ctx, `DELETE FROM extauthz_records WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM extauthz_records WHERE ctid = ANY ($2::tid[]) AND `+isExpired+` FOR UPDATE SKIP LOCKED))`, kv.SchemaVersion, some)
		return err
	})
}
