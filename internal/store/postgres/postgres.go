// Package postgres keeps counts in PostgreSQL. It is a back end for package kv.
// A swap is one transaction, so many checks share one commit.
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

// Swaps exclude each other with advisory locks, because a row lock cannot cover
// a row that does not exist yet. Keys are hashed to a fixed number of locks, so
// that the server's lock table cannot fill up.
const (
	lockClass = "1702392929" // "exta" in ASCII
	lockCount = 256
)

const (
	// clock is the server's time in microseconds.
	clock = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`

	createTables = `
		SELECT pg_advisory_xact_lock(` + lockClass + `, -1);
		CREATE TABLE IF NOT EXISTS extauthz_format (version integer NOT NULL);
		INSERT INTO extauthz_format SELECT 1 WHERE NOT EXISTS (SELECT FROM extauthz_format);
		CREATE TABLE IF NOT EXISTS extauthz_records (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL, expires bigint NOT NULL)
			WITH (fillfactor = 70)`

	// undefinedTable is PostgreSQL's error code for a table that does not exist.
	undefinedTable = "42P01"
)

// Parse checks url, and returns a function that opens its database.
func Parse(url *storeurl.URL) (kv.Connect, error) {
	config, err := pgxpool.ParseConfig(url.WithSecrets())
	if err != nil {
		// The error quotes the URL, which may hold a password, so only the text after the quotation is shown.
		message := err.Error()
		cause := message[strings.LastIndexByte(message, '`')+1:]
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
	// Closing the pool waits for the server, which may be frozen.
	go b.pool.Close()
	return nil
}

// Swap creates the tables if it finds them missing.
func (b *backend) Swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	err := b.swap(ctx, cells, change)
	if !isUndefinedTable(err) {
		return err
	}
	if _, err := b.pool.Exec(ctx, createTables); err != nil {
		return err
	}
	return b.swap(ctx, cells, change)
}

func isUndefinedTable(err error) bool {
	var pgErr *pgconn.PgError
	return errors.As(err, &pgErr) && pgErr.Code == undefinedTable
}

// swap runs one transaction in two round trips. It needs no ROLLBACK, because
// the pool closes a connection that is released in the middle of a transaction.
func (b *backend) swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	conn, err := b.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	now, err := lockAndRead(ctx, conn, cells)
	if err != nil {
		return err
	}
	change(now)
	return writeAndCommit(ctx, conn, cells)
}

// lockAndRead begins a transaction, locks the cells and fills in their values. It returns the server's time.
func lockAndRead(ctx context.Context, conn *pgxpool.Conn, cells []*kv.Cell) (throttle.Micros, error) {
	keys := make([]string, len(cells))
	for i, cell := range cells {
		keys[i] = cell.Key
	}

	var now throttle.Micros
	scanVersionAndTime := func(row pgx.Row) error {
		var version int
		if err := row.Scan(&version, &now); err != nil {
			return err
		}
		return kv.CheckSchema(version)
	}
	scanValues := func(rows pgx.Rows) error {
		for i := 0; rows.Next(); i++ {
			if err := rows.Scan(&cells[i].Value); err != nil {
				return err
			}
		}
		return rows.Err()
	}
	// Each key has a subquery of its own. With a join, a plan that was made
	// while the table was small could go on scanning the whole table.
	const selectValues = `SELECT (SELECT value FROM extauthz_records WHERE key = wanted) FROM unnest($1::text[]) AS wanted`

	var queries pgx.Batch
	queries.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	// A replica that freezes while it holds locks must not block the others for long.
	queries.Queue("SET LOCAL idle_in_transaction_session_timeout = '2s'")
	queries.Queue(`SELECT count(pg_advisory_xact_lock(`+lockClass+`, id)) FROM unnest($1::integer[]) AS id`, lockIDs(keys))
	queries.Queue(`SELECT max(version), ` + clock + ` FROM extauthz_format`).QueryRow(scanVersionAndTime)
	queries.Queue(selectValues, keys).Query(scanValues)
	err := conn.SendBatch(ctx, &queries).Close()
	return now, err
}

// lockIDs returns the locks that cover the keys. They are sorted, so that two swaps cannot deadlock.
func lockIDs(keys []string) []int32 {
	ids := make([]int32, len(keys))
	for i, key := range keys {
		ids[i] = int32(crc32.ChecksumIEEE([]byte(key)) % lockCount)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// writeAndCommit stores the changed cells and ends the transaction, which releases its locks.
func writeAndCommit(ctx context.Context, conn *pgxpool.Conn, cells []*kv.Cell) error {
	var keys []string
	var values [][]byte
	var expiries []int64
	for _, cell := range cells {
		if cell.Changed {
			keys = append(keys, cell.Key)
			values = append(values, cell.Value)
			expiries = append(expiries, int64(cell.Expires))
		}
	}
	var queries pgx.Batch
	if len(keys) > 0 {
		queries.Queue(`INSERT INTO extauthz_records SELECT * FROM unnest($1::text[], $2::bytea[], $3::bigint[])
			ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires`, keys, values, expiries)
	}
	queries.Queue("COMMIT")
	return conn.SendBatch(ctx, &queries).Close()
}

// Upkeep deletes expired rows. It skips those that a swap has locked, so it never waits for one.
func (b *backend) Upkeep(ctx context.Context) error {
	const (
		// No row counts as expired in tables of another format.
		isExpired     = `expires < (SELECT ` + clock + `) AND (SELECT max(version) FROM extauthz_format) = $1`
		selectExpired = `SELECT ctid FROM extauthz_records WHERE ` + isExpired
		// The expiry is checked again, because a swap may have renewed a row since the scan.
		deleteExpired = `DELETE FROM extauthz_records WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM extauthz_records WHERE ctid = ANY ($2::tid[]) AND ` + isExpired + ` FOR UPDATE SKIP LOCKED))`
	)
	rows, err := b.pool.Query(ctx, selectExpired, kv.SchemaVersion)
	if err != nil {
		return err
	}
	expired, err := pgx.CollectRows(rows, pgx.RowTo[pgtype.TID])
	if err != nil {
		return err
	}
	return kv.Sweep(ctx, expired, func(chunk []pgtype.TID) error {
		_, err := b.pool.Exec(ctx, deleteExpired, kv.SchemaVersion, chunk)
		return err
	})
}
