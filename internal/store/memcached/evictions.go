package memcached

import (
	"bufio"
	"context"
	"fmt"
	"net"

	"extauthz/internal/symptom"
)

// Upkeep reports a server that has evicted live items since the last call.
// It sends the stats command itself, because the client library has no call for it.
func (b *backend) Upkeep(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Closing the connection interrupts a read from a server that does not answer.
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()

	fmt.Fprint(conn, "stats\r\n")
	lines := bufio.NewScanner(conn)
	for lines.Scan() && lines.Text() != "END" {
		var evictions uint64
		if _, err := fmt.Sscanf(lines.Text(), "STAT evictions %d", &evictions); err != nil {
			continue // This line holds another statistic.
		}
		if evictions > b.evictions {
			b.symptoms.Report(symptom.StoreEvicts, fmt.Sprintf("Memcached at %s has evicted %d items", b.address, evictions))
		}
		b.evictions = evictions
	}
	return lines.Err()
}
