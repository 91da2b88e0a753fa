// Package sqlite keeps counts in an SQLite file, which replicas on one host can share.
// It is a back end for package kv. A swap is one transaction, so many checks share one commit.
package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	neturl "net/url"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"extauthz/internal/store/batch"
	"extauthz/internal/store/kv"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/throttle"
)

const (
	// With these settings, a commit always survives a crash of the process.
	// It survives a power cut once the next checkpoint has run.
	settings = "?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=cache_size(-16000)"

	createTables = `
		CREATE TABLE IF NOT EXISTS extauthz_format (version INTEGER NOT NULL);
		INSERT INTO extauthz_format SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM extauthz_format);
		CREATE TABLE IF NOT EXISTS extauthz_records (key TEXT PRIMARY KEY, expires INTEGER NOT NULL, value BLOB NOT NULL)`

	// lockRetryInterval is the pause between attempts to lock the file. SQLite's own
	// busy handler backs off to 100 ms, which would let a busy replica starve another.
	lockRetryInterval = 500 * time.Microsecond
)

// Parse checks url, and returns a function that opens its file. That function creates a missing file.
func Parse(url *storeurl.URL) (kv.Connect, error) {
	if url.Host != "" || url.Path == "" || url.Path == ":memory:" {
		return nil, errors.New("sqlite takes a file; write sqlite:counts.db or sqlite:/var/lib/extauthz/counts.db")
	}
	path, err := filepath.Abs(url.Path)
	connect := func(batch.Options) ([]kv.Node, error) { return open(path) }
	return connect, errors.Join(err, url.NoneLeft())
}

func open(path string) ([]kv.Node, error) {
	if err := createIfMissing(path); err != nil {
		return nil, err
	}
	fileURL := neturl.URL{Scheme: "file", Path: path}
	db, err := sql.Open("sqlite", fileURL.String()+settings)
	if err != nil {
		return nil, err
	}
	return []kv.Node{{Name: path, Backend: &backend{db}}}, nil
}

// createIfMissing creates a file that only its owner can read. It never opens an
// existing file, because closing that would drop all of this process's locks on it.
func createIfMissing(path string) error {
	file, createErr := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if createErr == nil {
		file.Close()
		return nil
	}
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return fmt.Errorf("%w; name a file in a directory that exists and can be written", createErr)
	}
	return nil
}

type backend struct{ db *sql.DB }

func (b *backend) Atomicity() throttle.Atomicity { return throttle.AnyCounts }
func (b *backend) Close() error                  { return b.db.Close() }

// transact runs work in a transaction, which holds the file's only write lock.
func (b *backend) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := b.begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
	if err := ensureSchema(tx); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// begin starts a transaction. While the file is locked, it tries again until ctx ends.
func (b *backend) begin(ctx context.Context) (*sql.Tx, error) {
	for {
		tx, err := b.db.Begin()
		if !isBusy(err) || ctx.Err() != nil {
			return tx, err
		}
		time.Sleep(lockRetryInterval)
	}
}

// ensureSchema creates the tables if they are missing, and refuses tables of another format.
func ensureSchema(tx *sql.Tx) error {
	version, err := readSchemaVersion(tx)
	if err != nil {
		if _, err := tx.Exec(createTables); err != nil {
			return err
		}
		version, err = readSchemaVersion(tx)
	}
	if err != nil {
		return err
	}
	return kv.CheckSchema(version)
}

func readSchemaVersion(tx *sql.Tx) (int, error) {
	var version int
	err := tx.QueryRow("SELECT max(version) FROM extauthz_format").Scan(&version)
	return version, err
}

func isBusy(err error) bool {
	// The low byte of an extended result code is its primary code.
	const primaryCodeMask = 0xff
	var sqliteErr *sqlite.Error
	return errors.As(err, &sqliteErr) && sqliteErr.Code()&primaryCodeMask == codes.SQLITE_BUSY
}

func (b *backend) Swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	return b.transact(ctx, func(tx *sql.Tx) error {
		if err := read(tx, cells); err != nil {
			return err
		}
		change(throttle.Now())
		return write(tx, cells)
	})
}

func read(tx *sql.Tx, cells []*kv.Cell) error {
	keys := make([]string, len(cells))
	for i, cell := range cells {
		keys[i] = cell.Key
	}
	// In the rows of json_each, "key" is the index in the array and "value" is the element.
	const selectValues = `SELECT wanted.key, r.value FROM json_each(?) AS wanted
		CROSS JOIN extauthz_records AS r ON r.key = wanted.value`
	rows, err := tx.Query(selectValues, jsonArray(keys))
	if err != nil {
		return err
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports any failure.
	for rows.Next() {
		var index int
		var value []byte
		if err := rows.Scan(&index, &value); err != nil {
			return err
		}
		cells[index].Value = value
	}
	return rows.Err()
}

func write(tx *sql.Tx, cells []*kv.Cell) error {
	upsert, err := tx.Prepare(`INSERT INTO extauthz_records VALUES (?, ?, ?)
		ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value`)
	if err != nil {
		return err
	}
	for _, cell := range cells {
		if !cell.Changed {
			continue
		}
		if _, err := upsert.Exec(cell.Key, int64(cell.Expires), cell.Value); err != nil {
			return err
		}
	}
	return nil
}

// Upkeep deletes expired rows. Finding them scans the whole table, so it does that before it takes the lock.
func (b *backend) Upkeep(ctx context.Context) error {
	const (
		selectExpired = `SELECT json_group_array(rowid) FROM extauthz_records WHERE expires < ?`
		// The expiry is checked again, because a swap may have renewed a row since the scan.
		deleteExpired = `DELETE FROM extauthz_records WHERE rowid IN (SELECT value FROM json_each(?)) AND expires < ?`
	)
	now := int64(throttle.Now())
	var encoded []byte
	if err := b.db.QueryRowContext(ctx, selectExpired, now).Scan(&encoded); err != nil {
		return err
	}
	var expired []int64
	if err := json.Unmarshal(encoded, &expired); err != nil {
		return err
	}
	return kv.Sweep(ctx, expired, func(chunk []int64) error {
		rowIDs := jsonArray(chunk)
		return b.transact(ctx, func(tx *sql.Tx) error {
			_, err := tx.Exec(deleteExpired, rowIDs, now)
			return err
		})
	})
}

// jsonArray encodes a list as one parameter for json_each, because SQLite has no array type.
func jsonArray[T string | int64](list []T) string {
	encoded, _ := json.Marshal(list) // Strings and numbers always encode.
	return string(encoded)
}
