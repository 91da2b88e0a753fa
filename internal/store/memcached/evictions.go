package memcached

import (
	"bufio"
	"context"
	"fmt"
	"net"

	"extauthz/internal/symptom"
)

// Upkeep reports a server that has evicted live items since the last look.
// It asks by hand, as the library has no call for statistics.
func (b *backend) Upkeep(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	fmt.Fprint(conn, "stats\r\n")
	lines := bufio.NewScanner(conn)
	for lines.Scan() && lines.Text() != "END" {
		before := b.evictions
		if _, err := fmt.Sscanf(lines.Text(), "STAT evictions %d", &b.evictions); err == nil && b.evictions > before {
			b.symptoms.Report(symptom.StoreEvicts, fmt.Sprintf("Memcached at %s has evicted %d items", b.address, b.evictions))
		}
	}
	return lines.Err()
}
