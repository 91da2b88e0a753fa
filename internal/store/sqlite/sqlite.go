// Package sqlite is the record back end on an SQLite file, which replicas on
// one host can share. A swap is one transaction, so many checks share one commit.
package sqlite

import (
	"cmp"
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
	// With these a commit outlives the process at once, and a power cut from the next checkpoint.
	settings = "?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=cache_size(-16000)"

	createTables = `
		CREATE TABLE IF NOT EXISTS extauthz_format (version INTEGER NOT NULL);
		INSERT INTO extauthz_format SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM extauthz_format);
		CREATE TABLE IF NOT EXISTS extauthz_records (key TEXT PRIMARY KEY, expires INTEGER NOT NULL, value BLOB NOT NULL)`

	// lockPoll is how often a locked file is tried. SQLite's own waiting backs
	// off to 100 ms, and would let a busy replica starve another.
	lockPoll = 500 * time.Microsecond
)

// Parse reads url, and returns the way to open its file, which creates that if need be.
func Parse(url *storeurl.URL) (kv.Connect, error) {
	if url.Host != "" || url.Path == "" || url.Path == ":memory:" {
		return nil, errors.New("sqlite takes a file; write sqlite:counts.db or sqlite:/var/lib/extauthz/counts.db")
	}
	path, err := filepath.Abs(url.Path)
	return func(batch.Options) ([]kv.Node, error) { return open(path) }, errors.Join(err, url.NoneLeft())
}

func open(path string) ([]kv.Node, error) {
	// Only a new file is opened here: closing one that is in use would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if info, _ := os.Stat(path); info == nil || info.IsDir() {
		return nil, fmt.Errorf("%w; name a file in a directory that exists and can be written", err)
	}
	db, err := sql.Open("sqlite", (&neturl.URL{Scheme: "file", Path: path}).String()+settings)
	if err != nil {
		return nil, err
	}
	return []kv.Node{{Name: path, Backend: &backend{db}}}, nil
}

type backend struct{ db *sql.DB }

func (b *backend) Atomicity() throttle.Atomicity { return throttle.AnyCounts }
func (b *backend) Close() error                  { return b.db.Close() }

// transact runs work while it holds the file's one write lock, on tables of the right format.
func (b *backend) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := b.db.Begin()
	for ; isBusy(err) && ctx.Err() == nil; tx, err = b.db.Begin() {
		time.Sleep(lockPoll)
	}
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after a commit
	const readVersion = "SELECT max(version) FROM extauthz_format"
	var version int
	if tx.QueryRow(readVersion).Scan(&version) != nil {
		if _, err = tx.Exec(createTables); err == nil {
			err = tx.QueryRow(readVersion).Scan(&version)
		}
	}
	if err == nil {
		err = kv.CheckSchema(version)
	}
	if err == nil {
		err = work(tx)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

func isBusy(err error) bool {
	problem := new(sqlite.Error)
	return errors.As(err, &problem) && problem.Code()&0xff == codes.SQLITE_BUSY
}

func (b *backend) Swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	return b.transact(ctx, func(tx *sql.Tx) error {
		if err := read(tx, cells); err != nil {
			return err
		}
		change(throttle.Now())
		write, err := tx.Prepare(`INSERT INTO extauthz_records VALUES (?, ?, ?)
			ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value`)
		for i := 0; err == nil && i < len(cells); i++ {
			if cell := cells[i]; cell.Changed {
				_, err = write.Exec(cell.Key, int64(cell.Expires), cell.Value)
			}
		}
		return err
	})
}

func read(tx *sql.Tx, cells []*kv.Cell) error {
	keys := make([]string, len(cells))
	for i, cell := range cells {
		keys[i] = cell.Key
	}
	list, _ := json.Marshal(keys) // strings always encode
	rows, err := tx.Query(`SELECT wanted.key, r.value FROM json_each(?) AS wanted CROSS JOIN extauthz_records AS r ON r.key = wanted.value`, string(list))
	if err != nil {
		return err
	}
	defer rows.Close() //nolint:errcheck // Err has any failure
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

// Upkeep deletes expired rows. It finds them before it takes the lock, since that is a scan.
func (b *backend) Upkeep(ctx context.Context) error {
	now := int64(throttle.Now())
	var found []byte
	var expired []int64
	err := b.db.QueryRowContext(ctx, `SELECT json_group_array(rowid) FROM extauthz_records WHERE expires < ?`, now).Scan(&found)
	if err = cmp.Or(err, json.Unmarshal(found, &expired)); err != nil {
		return err
	}
	return kv.Sweep(ctx, expired, func(some []int64) error {
		list, _ := json.Marshal(some) // numbers always encode
		return b.transact(ctx, func(tx *sql.Tx) error {
			_, err := tx.Exec(`DELETE FROM extauthz_records WHERE rowid IN (SELECT value FROM json_each(?)) AND expires < ?`, string(list), now)
			return err
		})
	})
}
